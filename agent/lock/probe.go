package lock

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/internal/pause"
)

const (
	probePrefix = ".sweepd-probe-"
	// An agent lists a new directory at once. A collector that scans on a timer is not so quick several times running.
	probeTimeout    = 100 * time.Millisecond
	probesInARow    = 3
	reprobeInterval = time.Second

	// silentHolderWait is how long the holder of the flock has to show that it is an agent. It is longer than renewInterval.
	silentHolderWait = 3 * time.Second
	// uncertainHolderWait applies to a holder that has shown that before, and when no probe can be made.
	// It is longer than a rolling upgrade leaves two agents on a node.
	uncertainHolderWait = 30 * time.Second
)

var neverAccessed = time.Unix(0, 0)

// holderProbe finds out whether the process that holds the flock is an agent from before claims.
//
// Such an agent watches podLogsDir, and lists each directory that appears in it. So the probe makes one that
// only root can open. The kernel sets its access time only if it is listed through a mount that can write.
type holderProbe struct {
	dir string
	// firstAsked and answered are zero until then.
	firstAsked, answered time.Time
}

func newHolderProbe(dir string) *holderProbe { return &holderProbe{dir: dir} }

// mayBeAgent probes, unless the last answer is fresh, and reports whether the holder still has to be waited for.
func (p *holderProbe) mayBeAgent(ctx context.Context) bool {
	if p.firstAsked.IsZero() {
		p.firstAsked = time.Now()
	}
	if !p.answered.IsZero() && time.Since(p.answered) < reprobeInterval {
		return true
	}
	var err error
	listed := true
	for i := 0; i < probesInARow && listed; i++ {
		listed, err = probe(ctx, p.dir)
	}
	switch {
	case listed:
		p.answered = time.Now()
		return true
	case !p.answered.IsZero():
		return time.Since(p.answered) < uncertainHolderWait
	case err != nil:
		return time.Since(p.firstAsked) < uncertainHolderWait
	}
	return time.Since(p.firstAsked) < silentHolderWait
}

// probe makes a directory in dir, and reports whether another process lists it at once.
func probe(ctx context.Context, dir string) (listed bool, err error) {
	draft, err := os.MkdirTemp(dir, probePrefix)
	if err != nil {
		return false, err
	}
	defer os.Remove(draft)
	var filesystem unix.Statfs_t
	if err := errors.Join(unix.Statfs(draft, &filesystem), os.Chtimes(draft, neverAccessed, time.Time{})); err != nil {
		return false, err
	}
	// If this fails, the other agent may have no inotify either, and could not answer.
	accesses, err := watchAccesses(draft)
	if err != nil {
		return false, err
	}
	defer unix.Close(accesses)
	// Under a new name it appears once more, now that a listing would show.
	path := draft + "-ready"
	if err := os.Rename(draft, path); err != nil {
		return false, err
	}
	defer os.Remove(path)

	keepsAccessTimes := filesystem.Flags&(unix.ST_NOATIME|unix.ST_NODIRATIME) == 0
	for deadline := time.Now().Add(probeTimeout); !listed && time.Now().Before(deadline); {
		if !pause.For(ctx, 2*time.Millisecond) {
			return false, ctx.Err()
		}
		if keepsAccessTimes {
			listed = hasAccessTime(path)
		} else {
			listed = hasEvent(accesses) // Here a reader that is as quick as an agent passes for one.
		}
	}
	return listed, nil
}

func watchAccesses(path string) (inotify int, err error) {
	if inotify, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		return -1, err
	}
	if _, err := unix.InotifyAddWatch(inotify, path, unix.IN_ACCESS); err != nil {
		return -1, errors.Join(err, unix.Close(inotify))
	}
	return inotify, nil
}

func hasEvent(inotify int) bool {
	var event [unix.SizeofInotifyEvent + unix.NAME_MAX + 1]byte
	n, _ := unix.Read(inotify, event[:]) // It fails while there is none.
	return n > 0
}

func hasAccessTime(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && stat.Atim.Sec != neverAccessed.Unix()
}
