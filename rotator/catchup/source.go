package catchup

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

const chunkSize = 64 << 10

// errGone means that owed lines are no longer on disk, or are damaged.
var errGone = errors.New("the lines are gone")

// source reads owed lines from a run's files.
type source struct {
	live string
	// kept has the files of a run that has ended, or is nil.
	kept []logdir.Pin

	// records is nil unless a range is being read.
	records *bufio.Reader
	closer  io.Closer
	chunk   []byte
}

func (s *source) isOpen() bool { return s.records != nil }

func (s *source) close() {
	if s.isOpen() {
		_ = s.closer.Close()
		s.records, s.closer, s.chunk = nil, nil, nil
	}
}

// keep pins the files as they are now, unless the kubelet has begun to remove them. It takes the live file first.
func (s *source) keep(dir *logdir.Dir) error {
	pins, err := dir.PinRun(s.live)
	if err != nil {
		return err
	}
	if _, err := dir.Stat(s.live); err != nil && s.kept != nil {
		logdir.Release(pins)
		return nil
	}
	s.release()
	s.kept = pins
	return nil
}

func (s *source) release() {
	logdir.Release(s.kept)
	s.kept = nil
}

// next returns whole records of a range, of which written bytes were returned before. It widens the range to the ends of records.
func (s *source) next(dir *logdir.Dir, r *Range, written int64) ([]byte, error) {
	if !s.isOpen() {
		if err := s.open(dir, r, written); err != nil {
			return nil, err
		}
	}
	rest := r.Size() - written
	n, _ := io.ReadFull(s.records, s.chunk[:min(rest, chunkSize)]) // After a short read, the next one gives nothing.
	if n == 0 {
		s.close()
		return nil, errGone
	}
	chunk := s.chunk[:n]
	if chunk[n-1] != '\n' {
		end, _ := s.records.ReadBytes('\n')
		chunk = append(append(chunk, bytes.TrimSuffix(end, []byte("\n"))...), '\n')
	}
	if size := int64(len(chunk)); size >= rest {
		r.To += size - rest
		s.close()
	}
	return chunk, nil
}

func (s *source) open(dir *logdir.Dir, r *Range, written int64) error {
	var opened io.ReadCloser
	err := s.withFiles(dir, func(pins []logdir.Pin) (err error) {
		opened, err = s.openFile(dir, pins, r.File)
		return err
	})
	if err != nil {
		return err
	}
	s.records, s.closer, s.chunk = bufio.NewReaderSize(opened, logdir.LongestRecord), opened, make([]byte, chunkSize)
	if written == 0 {
		r.From, err = skipToRecord(s.records, r.From)
	} else {
		_, err = s.records.Discard(int(r.From + written))
	}
	if err != nil {
		s.close()
		return errGone
	}
	return nil
}

// skipToRecord goes to the start of the record that has the byte at offset, and returns where that is.
func skipToRecord(records *bufio.Reader, offset int64) (int64, error) {
	back := min(offset, logdir.LongestRecord)
	if _, err := records.Discard(int(offset - back)); err != nil {
		return offset, err
	}
	before, err := records.Peek(int(back))
	if err != nil {
		return offset, err
	}
	start := bytes.LastIndexByte(before, '\n') + 1
	if start == 0 && back < offset {
		start = len(before) // The record is too long to find its start.
	}
	_, err = records.Discard(start)
	return offset - back + int64(start), err
}

// withFiles passes the run's files to use.
func (s *source) withFiles(dir *logdir.Dir, use func([]logdir.Pin) error) error {
	if s.kept != nil {
		return use(s.kept)
	}
	pins, err := dir.PinRun(s.live)
	if err != nil {
		return err
	}
	defer logdir.Release(pins)
	return use(pins)
}

// openFile opens the rotation whose first record has that time.
func (s *source) openFile(dir *logdir.Dir, pins []logdir.Pin, first time.Time) (io.ReadCloser, error) {
	// Searching a file for its members is costly, so those that begin too late come last. The clock may have stepped back.
	var likely, unlikely []logdir.Pin
	for _, pin := range slices.Backward(pins) {
		if pin.Start().After(first) {
			unlikely = append(unlikely, pin)
		} else {
			likely = append(likely, pin)
		}
	}
	for _, pin := range append(likely, unlikely...) {
		pieces, err := pin.Rotations()
		if err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(pieces, func(p logdir.Piece) bool { return p.Start.Equal(first) }); at >= 0 {
			return pieces[at].Open()
		}
	}
	if s.kept == nil && hasChanged(dir, s.live, pins) {
		return nil, logdir.ErrChanged
	}
	return nil, errGone
}

// hasChanged reports whether a run's files are others than those pinned. A listing during a join or a rotation may lack one.
func hasChanged(dir *logdir.Dir, live string, pins []logdir.Pin) bool {
	now, err := dir.PinRun(live)
	defer logdir.Release(now)
	same := func(a, b logdir.Pin) bool {
		return a.File.Inode == b.File.Inode && (a.File.Size == b.File.Size || a.File.Name == live)
	}
	return err != nil || !slices.EqualFunc(pins, now, same)
}
