package logdir

import (
	"io"
	"math/rand/v2"
	"os"

	"golang.org/x/sys/unix"
)

// sweepd's own readers each lock one byte in this range, far past the end of any log.
const (
	marksFrom = 1 << 62
	marksTo   = marksFrom + 1<<40
)

// MarkOwnReader tells the agent that this reader finds rotated files by itself, so that rotation need not wait
// for it. The mark goes when the file is closed.
func MarkOwnReader(file *os.File) {
	mark := unix.Flock_t{Type: unix.F_RDLCK, Whence: io.SeekStart, Start: marksFrom + rand.Int64N(marksTo-marksFrom), Len: 1}
	_ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &mark) // Without it, the reader is waited for like any other.
}

// OwnReaders counts the marks on a file.
func OwnReaders(file *os.File) int { return countMarks(file, marksFrom, marksTo) }

func countMarks(file *os.File, from, to int64) int {
	if from >= to {
		return 0
	}
	found := unix.Flock_t{Type: unix.F_WRLCK, Whence: io.SeekStart, Start: from, Len: to - from}
	err := unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &found)
	if err != nil || found.Type == unix.F_UNLCK || found.Len != 1 {
		return 0
	}
	return 1 + countMarks(file, from, found.Start) + countMarks(file, found.Start+1, to)
}
