package logdir

import (
	"bufio"
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
)

// Deflated is a range of a plain file that is compressed already.
type Deflated struct {
	Offset, Length int64
	// Checksum is the CRC-32 of the range.
	Checksum uint32
	// Blocks are deflate blocks that refer to nothing before them and end on a byte. None is marked as the last.
	Blocks *io.SectionReader
}

// splicer writes one gzip member, partly from blocks that exist.
type splicer struct {
	to     io.Writer
	source *os.File
	level  int
	// done is how much of the source is written, and checksum its CRC-32.
	done     int64
	checksum uint32
	buffers  *spliceBuffers
}

type spliceBuffers struct{ input, blocks []byte }

var (
	splicing  = sync.Pool{New: func() any { return &spliceBuffers{input: make([]byte, 128<<10)} }}
	deflaters [gzip.BestCompression + 1]sync.Pool
)

// splice is deflate for a file of which parts are compressed already. It compresses a part anew unless that matches the file.
func splice(ctx context.Context, to io.Writer, source *os.File, size int64, level int, parts []Deflated) error {
	buffered := bufio.NewWriterSize(to, 32<<10)
	s := splicer{to: buffered, source: source, level: level, buffers: splicing.Get().(*spliceBuffers)}
	defer splicing.Put(s.buffers)
	const unknownSystem = 0xff
	if _, err := buffered.Write(slices.Concat(memberHeader, []byte{0, unknownSystem})); err != nil {
		return err
	}
	for _, part := range parts {
		if part.Offset < s.done || part.Offset+part.Length > size {
			continue
		}
		if err := s.deflateTo(ctx, part.Offset); err != nil {
			return err
		}
		if err := s.reuse(ctx, part); err != nil {
			return err
		}
	}
	if err := s.deflateTo(ctx, size); err != nil {
		return err
	}
	emptyLastBlock := []byte{3, 0}
	end := binary.LittleEndian.AppendUint32(emptyLastBlock, s.checksum)
	_, _ = buffered.Write(binary.LittleEndian.AppendUint32(end, uint32(size))) // Flush reports the error.
	return buffered.Flush()
}

// read passes the source on from where writing has come to, and returns the checksum of all up to end.
func (s *splicer) read(ctx context.Context, end int64, to io.Writer) (uint32, error) {
	checksum := s.checksum
	for at := s.done; at < end; {
		input := s.buffers.input[:min(end-at, int64(len(s.buffers.input)))]
		if _, err := io.ReadFull(interruptible{ctx.Err, io.NewSectionReader(s.source, at, end-at)}, input); err != nil {
			return 0, err
		}
		if _, err := to.Write(input); err != nil {
			return 0, err
		}
		checksum = crc32.Update(checksum, crc32.IEEETable, input)
		at += int64(len(input))
	}
	return checksum, nil
}

func (s *splicer) deflateTo(ctx context.Context, end int64) (err error) {
	if end == s.done {
		return nil
	}
	deflater, _ := deflaters[s.level].Get().(*flate.Writer)
	if deflater == nil {
		if deflater, err = flate.NewWriter(nil, s.level); err != nil {
			return err
		}
	}
	defer deflaters[s.level].Put(deflater)
	deflater.Reset(s.to)
	if s.checksum, err = s.read(ctx, end, deflater); err != nil {
		return err
	}
	s.done = end
	return deflater.Flush()
}

// reuse writes nothing if the blocks are gone, or are not those of the file's bytes.
func (s *splicer) reuse(ctx context.Context, part Deflated) error {
	size := int(part.Blocks.Size())
	s.buffers.blocks = slices.Grow(s.buffers.blocks[:0], size)[:size]
	if n, _ := part.Blocks.ReadAt(s.buffers.blocks, 0); n < size {
		return nil
	}
	own := crc32.NewIEEE()
	checksum, err := s.read(ctx, part.Offset+part.Length, own)
	if err != nil || own.Sum32() != part.Checksum {
		return err
	}
	s.done, s.checksum = part.Offset+part.Length, checksum
	_, err = s.to.Write(s.buffers.blocks)
	return err
}
