package history

import (
	"bufio"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"

	"github.com/sweepd/sweepd/logstore/logdir"
)

const (
	chunkSize = 128 << 10
	// fewChunks keep one core ahead of the other within a file.
	fewChunks = 4
	// manyChunks hold enough of the next file that two files are unpacked at once. That is most of the work of a search.
	manyChunks = 24
)

// span identifies a range of a compressed file.
type span struct {
	inode    uint64
	from, to int64
}

func spanOf(file *os.File, from, to int64) span {
	described, _ := logdir.Describe(file) // Reading it will report the error.
	return span{inode: described.Inode, from: from, to: to}
}

// unpacker unpacks one span after another. With chunks, it does so on another core, ahead of its reader.
type unpacker struct {
	packed *bufio.Reader
	gzip   gzip.Reader
	span   span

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

func (u *unpacker) start(file *os.File, from, to int64) error {
	u.end()
	u.packed.Reset(io.NewSectionReader(file, from, to-from))
	if err := u.gzip.Reset(u.packed); err != nil || cap(u.spare) == 0 {
		return err
	}
	u.span, u.filled, u.stop = spanOf(file, from, to), make(chan chunk, cap(u.spare)), make(chan struct{})
	go u.run(u.filled, u.stop)
	return nil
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

// end returns once the file is no longer read.
func (u *unpacker) end() {
	if u.filled == nil {
		return
	}
	close(u.stop)
	for c := range u.filled {
		u.giveBack(c)
	}
	u.giveBack(u.current)
	u.span, u.filled, u.current, u.rest = span{}, nil, chunk{}, nil
}

// unpackers are that of the file which is being read, and that of the file after it.
type unpackers struct {
	chunks        int
	current, next *unpacker
	// files are those that the two were given ahead of their turns, if any.
	currentFile, nextFile *os.File
}

// open returns the content of a span, of which some may have been unpacked already.
func (u *unpackers) open(file *os.File, from, to int64) (io.Reader, error) {
	u.current, u.currentFile = release(u.current, u.currentFile), nil
	if u.nextFile != nil && u.next.span == spanOf(file, from, to) {
		u.current, u.next, u.currentFile, u.nextFile = u.next, u.current, u.nextFile, nil
		return u.current, nil
	}
	if u.current == nil {
		u.current = newUnpacker(u.chunks)
	}
	return u.current, u.current.start(file, from, to)
}

// prepare starts on the file that will be opened next, and takes it over.
func (u *unpackers) prepare(file *os.File, from, to int64) {
	if u.next, u.nextFile = release(u.next, u.nextFile), file; u.next == nil {
		u.next = newUnpacker(u.chunks)
	}
	_ = u.next.start(file, from, to) // Then open does not take it, and meets the error itself.
}

// close stops both, and lets go of their memory.
func (u *unpackers) close() {
	release(u.current, u.currentFile)
	release(u.next, u.nextFile)
	*u = unpackers{}
}

func release(u *unpacker, file *os.File) *unpacker {
	if u != nil {
		u.end()
	}
	if file != nil {
		_ = file.Close()
	}
	return u
}
