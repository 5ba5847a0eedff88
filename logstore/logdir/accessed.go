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

// Accessed returns the file's access time, or zero.
func (p Pin) Accessed() time.Time {
	var stat unix.Stat_t
	if unix.Fstat(int(p.path.Fd()), &stat) != nil {
		return time.Time{}
	}
	return time.Unix(stat.Atim.Unix())
}

// SizeRange bounds a size that is not known exactly.
type SizeRange struct{ Least, Likely, Most int64 }

// SizeAtLastRead returns how much a plain file held when another program last read it.
// relatime records the first read after each write. noatime and a read-only mount record none: then all is zero.
func (p Pin) SizeAtLastRead() SizeRange { return p.sizeAtLastRead(measureCoarseClock) }

func (p Pin) sizeAtLastRead(measure func(tick time.Duration) coarseClock) SizeRange {
	var stat unix.Stat_t
	var resolution unix.Timespec
	if unix.Fstat(int(p.path.Fd()), &stat) != nil || unix.ClockGetres(unix.CLOCK_REALTIME_COARSE, &resolution) != nil {
		return SizeRange{}
	}
	accessed, modified := time.Unix(stat.Atim.Unix()), time.Unix(stat.Mtim.Unix())
	if !accessed.After(p.Start()) {
		return SizeRange{} // That is when the file was made.
	}
	if accessed.After(modified) {
		return SizeRange{Least: stat.Size, Likely: stat.Size, Most: stat.Size}
	}
	sizeAt := func(at time.Time) int64 {
		return int64(sort.Search(int(stat.Size), func(offset int) bool { return p.TimeAt(int64(offset)).After(at) }))
	}
	stamped := sizeAt(accessed)
	// A record gets its time before it is written, and a busy disk can hold that write up.
	least := sizeAt(p.TimeAt(max(stamped-1, 0)).Add(-time.Nanosecond))
	if accessed.Equal(modified) {
		return SizeRange{Least: least, Likely: stat.Size, Most: stat.Size}
	}
	// The clock of a file's times is up to two ticks behind that of its records.
	tick := time.Duration(resolution.Nano())
	size := SizeRange{Least: least, Likely: stamped, Most: sizeAt(accessed.Add(2 * tick))}
	if size.Most > stamped {
		size.Likely = sizeAt(measure(tick).earliest(accessed))
	}
	return size
}
