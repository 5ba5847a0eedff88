package history

import (
	"bufio"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
)

const (
	chunkSize = 128 << 10
	// fewChunks keep one core ahead of the other within a file.
	fewChunks = 4
	// manyChunks hold enough of the next file that two files are unpacked at once. That is most of the work of a search.
	manyChunks = 24
)

// unpacker unpacks one segment after another. With chunks, it does so on another core, ahead of its reader.
type unpacker struct {
	packed *bufio.Reader
	gzip   gzip.Reader
	// data is what it was started on, and err why that cannot be unpacked.
	data *io.SectionReader
	err  error

	// spare and filled pass the chunks to and fro. filled is nil while nothing is being unpacked ahead.
	spare  chan []byte
	filled chan chunk
	stop   chan struct{}
	// current is the chunk that is being read, and rest what is left of it.
	current chunk
	rest    []byte
}

type chunk struct {
	bytes []byte
	err   error
}

func newUnpacker(chunks int) *unpacker {
	u := &unpacker{packed: bufio.NewReaderSize(nil, readSize), spare: make(chan []byte, chunks)}
	for range chunks {
		u.spare <- nil // Each is allocated when it is first needed.
	}
	return u
}

func (u *unpacker) start(data *io.SectionReader) {
	u.end()
	u.packed.Reset(data)
	u.data, u.err = data, u.gzip.Reset(u.packed)
	if errors.Is(u.err, io.EOF) {
		u.err = errors.New("it is empty")
	}
	if u.err == nil && cap(u.spare) > 0 {
		u.filled, u.stop = make(chan chunk, cap(u.spare)), make(chan struct{})
		go u.run(u.filled, u.stop)
	}
}

func (u *unpacker) run(filled chan<- chunk, stop <-chan struct{}) {
	defer close(filled)
	for {
		select {
		case <-stop:
			return
		case bytes := <-u.spare:
			next := u.fill(bytes)
			if filled <- next; next.err != nil {
				return
			}
		}
	}
}

// fill keeps gzip's own error, where io.ReadFull would make the end of a whole file look like a cut.
func (u *unpacker) fill(bytes []byte) (c chunk) {
	if bytes == nil {
		bytes = make([]byte, chunkSize)
	}
	size := 0
	for size < chunkSize && c.err == nil {
		var n int
		n, c.err = u.gzip.Read(bytes[size:chunkSize])
		size += n
	}
	c.bytes = bytes[:size]
	return c
}

func (u *unpacker) Read(p []byte) (int, error) {
	if u.err != nil {
		return 0, u.err
	}
	if u.filled == nil {
		return u.gzip.Read(p)
	}
	if len(u.rest) == 0 && u.current.err == nil {
		u.giveBack(u.current)
		u.current = <-u.filled
		u.rest = u.current.bytes
	}
	n := copy(p, u.rest)
	if u.rest = u.rest[n:]; len(u.rest) > 0 {
		return n, nil
	}
	return n, u.current.err
}

func (u *unpacker) giveBack(c chunk) {
	if c.bytes != nil {
		u.spare <- c.bytes
	}
}

// end returns once the segment is no longer read. The unpacker may be nil.
func (u *unpacker) end() {
	if u == nil || u.filled == nil {
		return
	}
	close(u.stop)
	for c := range u.filled {
		u.giveBack(c)
	}
	u.giveBack(u.current)
	u.data, u.filled, u.current, u.rest = nil, nil, chunk{}, nil
}

// unpackers are that of the segment which is being read, and that of the one after it.
type unpackers struct {
	chunks        int
	current, next *unpacker
}

// open returns data unpacked. If it was prepared, some of that work is done.
func (u *unpackers) open(data *io.SectionReader) io.Reader {
	if u.next != nil && u.next.data == data {
		u.current.end()
		u.current, u.next = u.next, u.current
		return u.current
	}
	if u.current == nil {
		u.current = newUnpacker(u.chunks)
	}
	u.current.start(data)
	return u.current
}

// prepare starts on the data that will be opened next.
func (u *unpackers) prepare(data *io.SectionReader) {
	if u.next == nil {
		u.next = newUnpacker(u.chunks)
	}
	u.next.start(data)
}

// close stops both, and lets go of their memory.
func (u *unpackers) close() {
	u.current.end()
	u.next.end()
	*u = unpackers{}
}
