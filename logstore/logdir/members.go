package logdir

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"os"
	"time"

	"github.com/klauspost/compress/gzip"
)

// memberHeader starts each gzip member that sweepd or the kubelet writes: deflate, with no name and no time.
var memberHeader = []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0}

// ErrDamaged means that a compressed file does not unpack to its end.
var ErrDamaged = errors.New("the compressed file is damaged, so it is not joined with another")

// Member is one of the rotated files that a compressed file holds.
type Member struct {
	Offset int64
	// Start is the time of its first record.
	Start time.Time
}

// Members yields the members that begin between from and to. A header counts only if a record unpacks from it.
func Members(file *os.File, from, to int64) iter.Seq[Member] {
	return func(yield func(Member) bool) {
		buffer := make([]byte, 64<<10)
		for from < to {
			n, _ := file.ReadAt(buffer[:min(int64(len(buffer)), to-from)], from) // A short read ends the loop.
			if n < len(memberHeader) {
				return
			}
			at := bytes.Index(buffer[:n], memberHeader)
			if at < 0 {
				from += int64(n - len(memberHeader) + 1)
				continue
			}
			offset := from + int64(at)
			start := startOfGzip(io.NewSectionReader(file, offset, to-offset))
			if !start.IsZero() && !yield(Member{Offset: offset, Start: start}) {
				return
			}
			from = offset + 1
		}
	}
}

// BytesBefore returns the size of a compressed file's members whose lines are all older than at.
func (d *Dir) BytesBefore(compressed File, at time.Time) (size int64, err error) {
	file, err := d.Open(compressed.Name)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	for member := range Members(file, 1, compressed.Size) {
		if member.Start.After(at) {
			break
		}
		size = member.Offset
	}
	return size, nil
}

// CheckEnd fails unless a compressed file's last member is whole. Nothing that follows a cut member can be read.
func (d *Dir) CheckEnd(compressed File) error {
	file, err := d.Open(compressed.Name)
	if err != nil {
		return err
	}
	defer file.Close()
	var last int64
	for member := range Members(file, 0, compressed.Size) {
		last = member.Offset
	}
	unpacked, err := gzip.NewReader(io.NewSectionReader(file, last, compressed.Size-last))
	if err == nil {
		_, err = io.Copy(io.Discard, unpacked)
	}
	if err != nil {
		return &os.PathError{Op: "check", Path: d.Path(compressed.Name), Err: ErrDamaged}
	}
	return nil
}
