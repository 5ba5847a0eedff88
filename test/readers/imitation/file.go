package main

import (
	"bytes"
	"io"
	"os"
	"syscall"
)

// checkpoint is how far a file was read. Each collector has its own key for it.
type checkpoint struct {
	Inode  uint64
	Offset int64
	// Head is its first bytes, which tell it from a later file with the same inode.
	Head string
}

const headSize = 64

type checkpoints map[string]checkpoint

// openLog is a log file that is read from front to back.
type openLog struct {
	*os.File
	inode  uint64
	offset int64
	labels string
	output io.Writer
	// unfinished is what was read since the last newline.
	buffer, unfinished, lines []byte
}

func inodeOf(info os.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func (c config) open(path string, offset int64, bufferSize int, labels string) (*openLog, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	// Neither can fail on a regular file.
	info, _ := file.Stat()
	_, _ = file.Seek(offset, io.SeekStart)
	return &openLog{
		File: file, inode: inodeOf(info), offset: offset, labels: labels, output: c.output, buffer: make([]byte, bufferSize),
	}, nil
}

// read makes one read call, prints the text of the records that it completes, and reports whether it gave anything.
func (l *openLog) read() bool {
	n, _ := l.Read(l.buffer)
	l.offset += int64(n)
	records := append(l.unfinished, l.buffer[:n]...)
	end := bytes.LastIndexByte(records, '\n') + 1
	l.lines = l.lines[:0]
	for record := range bytes.Lines(records[:end]) {
		_, rest, _ := bytes.Cut(record, []byte("Z stdout "))
		if len(rest) > len("F ") {
			l.lines = append(append(append(l.lines, l.labels...), '|'), rest[len("F "):]...)
		}
	}
	if len(l.lines) > 0 {
		_, _ = l.output.Write(l.lines)
	}
	l.unfinished = append(records[:0], records[end:]...)
	return n > 0
}

func (l *openLog) checkpoint() checkpoint {
	head := make([]byte, headSize)
	n, _ := l.ReadAt(head, 0)
	return checkpoint{Inode: l.inode, Offset: l.offset - int64(len(l.unfinished)), Head: string(head[:n])}
}

func (l *openLog) deleted() bool {
	info, err := l.Stat()
	return err == nil && info.Sys().(*syscall.Stat_t).Nlink == 0
}

// peek opens a file only to read its first bytes, as a collector does for a fingerprint.
func peek(path string, size int) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	head := make([]byte, size)
	n, _ := file.Read(head)
	return head[:n]
}
