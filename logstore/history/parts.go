package history

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/logstore/logdir"
)

// errReplaced means that a compressed file has lost its oldest members since it was listed.
var errReplaced = errors.New("its oldest lines were dropped")

// part is a Segment in a rotated file. The agent appends to compressed files, so their end is fixed too.
type part struct {
	logdir.Segment
	dir      *logdir.Dir
	from, to int64
	// kept is nil unless its cursor keeps the file open.
	kept *os.File
}

func partsOf(dir *logdir.Dir, files []logdir.Segment) []part {
	parts := make([]part, len(files))
	for i, file := range files {
		parts[i] = part{Segment: file, dir: dir, to: wholeFile}
		if file.Plain == nil {
			parts[i].to = file.Gzip.Size
		}
	}
	return parts
}

// cut returns another range of the same file.
func (p part) cut(from, to int64) part {
	p.from, p.to = from, to
	return p
}

// Times implements Segment. The first time would cost a read.
func (p part) Times() (first, last time.Time) { return time.Time{}, p.Best().Modified }

// Open implements Segment.
func (p part) Open() (Content, error) {
	file, p, err := p.open()
	if err != nil {
		return Content{}, err
	}
	return contentOf(file, p.from, p.to), nil
}

// open returns the file, and the part as it is in that file.
func (p part) open() (*os.File, part, error) {
	file, err := p.openFile()
	if err != nil {
		return nil, p, err
	}
	now, err := logdir.Describe(file)
	if err == nil && p.Plain == nil && now.Inode != p.Gzip.Inode {
		err = &os.PathError{Op: "open", Path: file.Name(), Err: errReplaced}
	}
	if err != nil {
		_ = file.Close()
		return nil, p, err
	}
	if p.Plain != nil && logdir.IsGzip(file.Name()) {
		p.to = memberEnd(file, 0, now.Size) // It was compressed since, and later files may have been appended.
	}
	return file, p, nil
}

func (p part) openFile() (*os.File, error) {
	if p.kept == nil {
		return p.dir.OpenLog(p.Best().Name)
	}
	fd, err := unix.FcntlInt(p.kept.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: p.kept.Name(), Err: err}
	}
	return os.NewFile(uintptr(fd), p.kept.Name()), nil
}

func memberEnd(file *os.File, offset, size int64) int64 {
	for next := range logdir.Members(file, offset+1, size) {
		return next.Offset
	}
	return size
}

// identity finds the lines of one rotation again: by inode while they are plain, and then by their first record's time.
type identity struct {
	inode uint64
	start time.Time
}

// identityOf identifies the first lines of a file.
func identityOf(file *os.File) identity {
	described, _ := logdir.Describe(file) // A zero inode matches nothing.
	return identity{inode: described.Inode, start: logdir.StartOf(file)}
}

// lastIn returns the identity of the last lines of an open part.
func lastIn(content Content) (last identity) {
	if !content.Gzip {
		return identityOf(content.file)
	}
	_, from, size := content.Data.Outer()
	for member := range logdir.Members(content.file, from, from+size) {
		last.start = member.Start
	}
	return last
}

// split divides parts into those before the identified lines, the lines themselves, and those after them.
func split(parts []part, id identity) (before []part, self part, after []part, found bool) {
	for i, p := range slices.Backward(parts) {
		self, found = p, p.Plain != nil && p.Plain.Inode == id.inode
		if p.Plain == nil {
			self, found = findMember(p, id.start)
		}
		if !found {
			continue
		}
		before, after = slices.Clone(parts[:i]), slices.Clone(parts[i+1:])
		if self.from > p.from {
			before = append(before, p.cut(p.from, self.from))
		}
		if self.to < p.to {
			after = slices.Insert(after, 0, p.cut(self.to, p.to))
		}
		return before, self, after, true
	}
	return nil, part{}, nil, false
}

func findMember(p part, start time.Time) (part, bool) {
	file, p, err := p.open()
	if err != nil {
		return p, false
	}
	defer file.Close()
	if start.IsZero() || cmp.Or(logdir.StartOf(file), start).After(start) {
		return p, false
	}
	for member := range logdir.Members(file, p.from, p.to) {
		if member.Start.Equal(start) {
			return p.cut(member.Offset, memberEnd(file, member.Offset, p.to)), true
		}
	}
	return p, false
}
