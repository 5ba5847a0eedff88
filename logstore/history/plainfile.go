package history

import (
	"bytes"
	"errors"
	"io"
)

// sampleSize covers a record's time, which no later record repeats.
const sampleSize = 64

// errTruncated means that bytes which were read are no longer in the file.
var errTruncated = errors.New("it was truncated")

// plainFile reads a file that may grow, and notices a truncation even if the file has since grown back.
type plainFile struct {
	file   *io.SectionReader
	offset int64
	// first and last are the first and the last bytes that were read.
	first, last []byte
}

func (f *plainFile) Read(p []byte) (int, error) {
	n, err := f.file.ReadAt(p, f.offset)
	// Checked afterwards, so that no truncation can fall between the check and the read.
	if !f.startIsIntact() || !f.holds(f.last, f.offset-int64(len(f.last))) {
		return 0, errTruncated
	}
	if n > 0 {
		f.first = append(f.first, p[:min(n, sampleSize-len(f.first))]...)
		f.last = append(f.last[:0], p[max(n-sampleSize, 0):n]...)
		f.offset += int64(n)
	}
	return n, err
}

func (f *plainFile) startIsIntact() bool { return f.holds(f.first, 0) }

func (f *plainFile) holds(sample []byte, offset int64) bool {
	var now [sampleSize]byte
	n, err := f.file.ReadAt(now[:len(sample)], offset)
	// An I/O error is no sign of a truncation. The next read reports it.
	return err != nil && !errors.Is(err, io.EOF) || bytes.Equal(now[:n], sample)
}
