package web

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sort"
)

// An entry of a spool starts with its time and its length, of eight bytes each.
const entryHeader = 16

// spool keeps the lines of several rounds in a temporary file, and gives them back merged by time.
// Times are nanoseconds since 1970. The zero value is empty, and has no file.
type spool struct {
	file   *os.File
	writer *bufio.Writer
	// start and end are the offsets of the round that is being added.
	start, end int64
	// rounds has those with lines left, by the time of their next.
	rounds []*spooledRound
	text   []byte
}

type spooledRound struct {
	reader *bufio.Reader
	// time and length are those of the entry whose text is next in reader.
	time   int64
	length int
}

func (s *spool) add(at int64, text []byte) error {
	if s.file == nil {
		file, err := os.CreateTemp("", "sweepd-download-")
		if err != nil {
			return spoolError(err)
		}
		_ = os.Remove(file.Name()) // So that a killed plugin leaves no logs behind. Windows refuses, until close.
		s.file, s.writer = file, bufio.NewWriterSize(file, 64<<10)
	}
	header := binary.BigEndian.AppendUint64(s.writer.AvailableBuffer(), uint64(at))
	header = binary.BigEndian.AppendUint64(header, uint64(len(text)))
	_, _ = s.writer.Write(header) // The next write repeats its error.
	_, err := s.writer.Write(text)
	s.end += entryHeader + int64(len(text))
	return spoolError(err)
}

func (s *spool) endRound() error {
	if s.start == s.end {
		return nil
	}
	if err := s.writer.Flush(); err != nil {
		return spoolError(err)
	}
	round := &spooledRound{reader: bufio.NewReader(io.NewSectionReader(s.file, s.start, s.end-s.start))}
	s.start = s.end
	return s.queue(round)
}

// queue puts a round in its place, unless it has no more entries.
func (s *spool) queue(round *spooledRound) error {
	var header [entryHeader]byte
	if _, err := io.ReadFull(round.reader, header[:]); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return spoolError(err)
	}
	round.time, round.length = int64(binary.BigEndian.Uint64(header[:8])), int(binary.BigEndian.Uint64(header[8:]))
	at := sort.Search(len(s.rounds), func(i int) bool { return s.rounds[i].time > round.time })
	s.rounds = slices.Insert(s.rounds, at, round)
	return nil
}

// drain moves the lines up to a time to out.
func (s *spool) drain(out io.Writer, until int64) error {
	for len(s.rounds) > 0 && s.rounds[0].time <= until {
		round := s.rounds[0]
		s.rounds = slices.Delete(s.rounds, 0, 1)
		s.text = slices.Grow(s.text[:0], round.length)[:round.length]
		if _, err := io.ReadFull(round.reader, s.text); err != nil {
			return spoolError(err)
		}
		if _, err := out.Write(s.text); err != nil {
			return err
		}
		if err := s.queue(round); err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

// spoolError returns nil for nil.
func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sorting the download in a temporary file: %w", err)
}
