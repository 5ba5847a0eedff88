package readers

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/logstore/logdir"
)

// clockTick is the unit of a process's start time in /proc.
const clockTick = 10 * time.Millisecond

// processID tells a process from any later one with its PID.
type processID struct {
	PID     int    `json:"pid"`
	Started uint64 `json:"started"`
}

// startTime counts back from now, since /proc has the time of boot only in whole seconds.
func (id processID) startTime(now time.Time) time.Time {
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime)
	return now.Add(time.Duration(id.Started)*clockTick - time.Duration(uptime.Nano()))
}

// openLog is a descriptor whose path looks like a container log's. Any process can have such a path of its own.
type openLog struct {
	fd   int
	name string
	// identity is zero unless it was copied just after it was listed.
	identity logdir.Identity
}

// openLogs are a process's read-only ones, by the container's directory below podLogsDir.
type openLogs map[string][]openLog

// listOpenLogs also reports whether the process writes a log, as the runtime does.
func listOpenLogs(proc procfs.Proc) (logs openLogs, writes bool, err error) {
	// Reading each link relative to this directory saves a walk through /proc.
	dir, err := unix.Open("/proc/"+strconv.Itoa(proc.PID)+"/fd", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, false, err
	}
	listing := os.NewFile(uintptr(dir), "fd")
	defer listing.Close()
	links, err := listing.Readdirnames(0)
	var target [unix.PathMax]byte
	for _, link := range links {
		length, err := unix.Readlinkat(dir, link, target[:])
		if errors.Is(err, fs.ErrPermission) {
			return nil, false, err
		}
		containerDir, name, isLog := splitLogPath(string(target[:max(length, 0)]))
		if !isLog {
			continue
		}
		// The link's own mode tells how the file was opened.
		var stat unix.Stat_t
		if err := unix.Fstatat(dir, link, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil || stat.Mode&unix.S_IWUSR != 0 {
			writes = writes || err == nil
			continue
		}
		if logs == nil {
			logs = openLogs{}
		}
		fd, _ := strconv.Atoi(link) // The kernel names each by its number.
		logs[containerDir] = append(logs[containerDir], openLog{fd: fd, name: name})
	}
	return logs, writes, err
}

// splitLogPath goes by the last three names, since a collector may mount podLogsDir anywhere.
func splitLogPath(target string) (dir, name string, isLog bool) {
	name = path.Base(strings.TrimSuffix(target, " (deleted)"))
	if !strings.Contains(name, ".log") {
		return "", "", false
	}
	containerDir := path.Dir(target)
	dir = path.Join(path.Base(path.Dir(containerDir)), path.Base(containerDir))
	_, isLog = logdir.ParseContainer(dir)
	return dir, name, isLog
}

// descriptor is a copy of a reader's, and shares its offset. Unlike /proc/PID/fdinfo, it still
// has the last offset once the reader has closed the file, which alone tells what it left unread.
type descriptor int

func copyDescriptor(pidfd, fd int) (descriptor, error) {
	copied, err := unix.PidfdGetfd(pidfd, fd, 0)
	return descriptor(copied), err
}

func (d descriptor) identity() logdir.Identity { return logdir.IdentityOf(int(d)) }

func (d descriptor) offset() int64 {
	offset, _ := unix.Seek(int(d), 0, io.SeekCurrent) // A regular file always has one.
	return offset
}

// ReadAt leaves the shared offset as it is.
func (d descriptor) ReadAt(p []byte, offset int64) (int, error) {
	n, err := unix.Pread(int(d), p, offset)
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return max(n, 0), err
}

func (d descriptor) close() { _ = unix.Close(int(d)) }

// hasExited reports whether the process of a pidfd has ended.
func hasExited(pidfd int) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
	return ready > 0
}

// bytesRead returns all that a process has read from any file or socket, or zero if the kernel does not count that.
func bytesRead(proc procfs.Proc) int64 {
	counts, _ := proc.IO()
	return int64(counts.RChar)
}
