package catchup

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

const (
	// keptHead is never punched out: collectors know a file by its first bytes or its first line.
	keptHead = logdir.LongestRecord
	// punchStep keeps the holes aligned to blocks, and the calls few.
	punchStep = 64 << 10
	// Buffered is how much a collector may have read and not yet taken in.
	Buffered = 64 << 10
	// Overhead is the most that a catch-up file takes on disk beyond its unread lines.
	Overhead = keptHead + 2*punchStep + Buffered + chunkSize
	// saveInterval is how often progress is saved. The next agent learns the rest from the collector's offset.
	saveInterval = time.Second
)

// file is an open catch-up file.
type file struct {
	*os.File
	identity      logdir.Identity
	size, punched int64
}

func newFile(opened *os.File) (*file, error) {
	found, err := logdir.Describe(opened)
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return &file{File: opened, identity: logdir.IdentityOf(int(opened.Fd())), size: found.Size, punched: keptHead}, nil
}

// Identity returns that of the catch-up file, or zero if there is none.
func (b *Backlog) Identity() logdir.Identity {
	if b.file == nil {
		return logdir.Identity{}
	}
	return b.file.identity
}

// Written returns the size of the catch-up file.
func (b *Backlog) Written() int64 {
	if b.file == nil {
		return 0
	}
	return b.file.size
}

// Start makes an empty catch-up file, and a link to it unless link is empty.
func (b *Backlog) Start(dir *logdir.Dir, link string) error {
	var created *os.File
	err := b.source.withFiles(dir, func(pins []logdir.Pin) (err error) {
		if len(pins) == 0 {
			return fs.ErrNotExist
		}
		created, err = dir.CreateCatchUp(b.attempt, pins[len(pins)-1])
		return err
	})
	if errors.Is(err, logdir.ErrChanged) {
		return nil // The next call makes it.
	}
	if err != nil {
		return err
	}
	if b.file, err = newFile(created); err != nil {
		return err
	}
	b.File, b.Link, b.Delivered = filepath.Base(created.Name()), link, 0
	if err := b.save(dir); err != nil || link == "" {
		return err
	}
	_ = os.Remove(link) // A crash may have left one.
	return os.Symlink(created.Name(), link)
}

// Stop removes the catch-up file and its link. What was not confirmed is still owed. dir is nil if the directory is gone.
func (b *Backlog) Stop(dir *logdir.Dir) (failures error) {
	b.source.close()
	if b.file != nil {
		// A collector that has it open would read on, and get those lines again from the next file.
		failures = errors.Join(b.file.Truncate(0), b.file.Close())
	}
	if b.Link != "" {
		failures = errors.Join(failures, logdir.IgnoreGone(os.Remove(b.Link)))
	}
	if len(b.Owed) > 0 && b.File != "" {
		b.Owed[0].Familiar = true
	}
	name := b.File
	b.file, b.File, b.Link, b.Delivered, b.Head = nil, "", "", 0, time.Time{}
	if dir == nil {
		return failures
	}
	if name != "" {
		failures = errors.Join(failures, logdir.IgnoreGone(dir.Remove(name)))
	}
	return errors.Join(failures, b.save(dir))
}

// Confirm takes in that the collectors have the catch-up file up to offset, and frees that part. It returns what they got.
func (b *Backlog) Confirm(dir *logdir.Dir, offset int64) (delivered []Range, err error) {
	offset = min(offset, b.file.size)
	for b.Delivered < offset && len(b.Owed) > 0 {
		part := b.Owed[0]
		part.To = min(part.To, part.From+offset-b.Delivered)
		delivered = append(delivered, part)
		b.Delivered += part.Size()
		if b.Owed[0].From = part.To; b.Owed[0].Size() == 0 {
			b.Owed = b.Owed[1:]
		}
	}
	if len(delivered) > 0 && (len(b.Owed) == 0 || time.Since(b.savedAt) > saveInterval) {
		err = b.save(dir)
	}
	if end := b.Delivered / punchStep * punchStep; end > b.file.punched {
		err = errors.Join(err, logdir.PunchHole(b.file.File, b.file.punched, end))
		b.file.punched = end
	}
	return delivered, err
}

// Feed writes owed lines until the catch-up file has that size. It returns the ranges that are no longer on disk.
func (b *Backlog) Feed(dir *logdir.Dir, size int64) (lost []Range, err error) {
	if b.file == nil || b.file.size >= size {
		return nil, nil
	}
	if err := b.addSplitParts(dir); errors.Is(err, logdir.ErrChanged) {
		return nil, nil // A file is being compressed or joined.
	} else if err != nil {
		return nil, err
	}
	for b.file.size < size {
		index, written := b.cursor()
		if index == len(b.Owed) {
			break
		}
		before := b.Owed[index]
		chunk, err := b.source.next(dir, &b.Owed[index], written)
		if errors.Is(err, errGone) {
			lost = append(lost, b.cutShort(index, written))
			err = b.save(dir)
		} else if err == nil {
			isOldest := b.Head.IsZero() || before.File.Before(b.Head)
			if isOldest {
				b.Head = before.File
			}
			err = b.write(dir, chunk, isOldest || b.Owed[index] != before, before.Familiar)
		}
		if errors.Is(err, logdir.ErrChanged) {
			break // Its file is being compressed or joined.
		}
		if err != nil {
			return lost, err
		}
	}
	return lost, nil
}

// Rest closes the file that is being copied, so that a stalled collector does not keep it on disk once it is dropped.
func (b *Backlog) Rest() { b.source.close() }

// cutShort ends a range after what was written of it, and returns the rest.
func (b *Backlog) cutShort(index int, written int64) Range {
	rest := b.Owed[index]
	rest.From += written
	b.Owed[index].To = rest.From
	if written == 0 {
		b.Owed = slices.Delete(b.Owed, index, index+1)
	}
	return rest
}

func (b *Backlog) write(dir *logdir.Dir, chunk []byte, unsaved, familiar bool) error {
	var err error
	if unsaved {
		// The next agent maps the file's offsets to the saved ranges.
		err = b.save(dir)
	}
	if familiar && b.file.size == 0 {
		makeUnfamiliar(chunk, len(b.File))
	}
	n, writeErr := b.file.Write(chunk)
	b.file.size += int64(n)
	if writeErr != nil {
		b.source.close()
	}
	return errors.Join(err, writeErr)
}

// makeUnfamiliar changes the last digit of the first record's time, by nanoseconds as a rule. A collector that knows
// files by their first bytes would otherwise take this one for a file that it has read, and skip to its old offset.
func makeUnfamiliar(chunk []byte, variant int) {
	const digits = "0123456789"
	stamp, _, _ := bytes.Cut(chunk, []byte(" "))
	_, fraction, _ := bytes.Cut(stamp, []byte("."))
	if length := len(fraction) - len(bytes.TrimLeft(fraction, digits)); length > 0 {
		last := int(fraction[length-1] - '0')
		fraction[length-1] = digits[(last+1+variant%9)%10]
	}
}
