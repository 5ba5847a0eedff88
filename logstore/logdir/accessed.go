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

// SizeAtLastRead returns how much a plain file probably held when another program last read it, and how much at most.
// relatime records the first read after each write. noatime and a read-only mount record none: then both are zero.
func (p Pin) SizeAtLastRead() (likely, most int64) {
	var stat unix.Stat_t
	var resolution unix.Timespec
	if unix.Fstat(int(p.path.Fd()), &stat) != nil || unix.ClockGetres(unix.CLOCK_REALTIME_COARSE, &resolution) != nil {
		return 0, 0
	}
	accessed := time.Unix(stat.Atim.Unix())
	if !accessed.After(p.Start()) {
		return 0, 0 // That is when the file was made.
	}
	if !accessed.Before(time.Unix(stat.Mtim.Unix())) {
		return stat.Size, stat.Size
	}
	sizeAt := func(at time.Time) int64 {
		return int64(sort.Search(int(stat.Size), func(offset int) bool { return p.TimeAt(int64(offset)).After(at) }))
	}
	// The clock of a file's times is up to two ticks behind that of its records.
	tick := time.Duration(resolution.Nano())
	return sizeAt(accessed.Add(tick)), sizeAt(accessed.Add(2 * tick))
}
