package upload

import (
	"bytes"
	"errors"
	"io"

	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/record"
)

// chunker cuts a rotation into members at the ends of records.
type chunker struct {
	// source fills what it is given, unless it fails or ends.
	source io.Reader
	// written is true if the last record may yet be finished.
	written bool
	buffer  []byte
	// rest is the part of buffer that the last chunk left.
	rest []byte
}

// next returns records that are valid until the next call. The last come with io.EOF.
func (c *chunker) next() ([]byte, error) {
	size := copy(c.buffer, c.rest)
	n, err := c.source.Read(c.buffer[size:])
	content := c.buffer[:size+n]
	end := bytes.LastIndexByte(content, '\n') + 1
	switch {
	case err != nil && (c.written || !errors.Is(err, io.EOF)):
		return content[:end], err
	case err != nil:
		return content, err
	case end == 0 && len(c.buffer) < bucket.MaxLength:
		c.buffer, c.rest = make([]byte, bucket.MaxLength), content
		return c.next()
	case end == 0:
		end = len(content)
	default:
		end = endOfLine(content[:end])
	}
	c.rest = content[end:]
	return content[:end], nil
}

// endOfLine steps back over the records of an unfinished line, unless they are half of all.
func endOfLine(records []byte) int {
	for end := len(records); end > len(records)/2; {
		start := bytes.LastIndexByte(records[:end-1], '\n') + 1
		if last, _ := record.Parse(records[start : end-1]); !last.Partial {
			return end
		}
		end = start
	}
	return len(records)
}
