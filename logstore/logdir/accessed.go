package logdir

import (
	"os"
	"sort"
	"time"

	"golang.org/x/sys/unix"
)

// keepAccessTime makes reads through a file leave its access time alone, so that it tells of other readers only.
func keepAccessTime(file *os.File) {
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETFL, unix.O_NOATIME) // Only the file's owner and root may.
}

func (p Pin) open() (*os.File, error) {
	file, err := os.Open(procPath(p.path))
	if err == nil {
		keepAccessTime(file)
	}
	return file, err
}

// SizeAtLastRead returns how much a plain file held when another program last read it, to within a tick of the kernel's
// clock. relatime records the first read after each write. noatime and a read-only mount record none: then it returns zero.
func (p Pin) SizeAtLastRead() int64 {
	var stat unix.Stat_t
	var tick unix.Timespec
	if unix.Fstat(int(p.path.Fd()), &stat) != nil || unix.ClockGetres(unix.CLOCK_REALTIME_COARSE, &tick) != nil {
		return 0
	}
	accessed := time.Unix(stat.Atim.Unix())
	if !accessed.After(p.Start()) {
		return 0 // That is when the file was made.
	}
	// A file's times are rounded down to a tick, and those of its records are not.
	read := accessed.Add(time.Duration(tick.Nano()))
	return int64(sort.Search(int(stat.Size), func(offset int) bool { return p.TimeAt(int64(offset)).After(read) }))
}
