package history

import (
	"bytes"
	"io"
	"math"
	"time"

	"github.com/sweepd/sweepd/logstore/record"
)

const (
	bufferSize = 256 << 10
	// readSize bounds what one turn reads, and so what an output has to hold.
	readSize  = 64 << 10
	wholeFile = math.MaxInt64
)

// sink takes a file's records in order.
type sink interface {
	add(record.Record)
	// gap tells that records may be missing here, so no line goes on across it.
	gap()
	// awaitsRest reports whether it needs the records after the window, to finish a line.
	awaitsRest() bool
}

// scanner splits one file after another into records. It can go on after reaching the end of a file that grows.
type scanner struct {
	buffer    []byte
	unpackers unpackers
	// nextLead is the lead of the next segment.
	nextLead int64
	scan
}

// scan is how far a scanner is in one file.
type scan struct {
	to     sink
	source io.Reader
	// plain is the source, unless the file is compressed.
	plain *plainFile
	// held is how many bytes of the buffer start a record whose end has not been read.
	held int
	// offset is the place in the file of the first byte that has not been taken.
	offset int64
	// lead is where the records begin that no earlier read has given, and inLead is set while one before that is taken.
	lead   int64
	inLead bool
	// hasZeros spares most lines the search for holes.
	hasZeros bool
	// oversized is the record that the next bytes continue, if it did not fit the buffer.
	oversized *record.Record
	// skipping is set within a line that is no record and did not fit the buffer.
	skipping bool
	// last is the last record taken, and lastAt its time as of the last read.
	last   record.Record
	lastAt time.Time
	// takenUntil, if set, is the time up to which records were taken before a truncation.
	takenUntil time.Time
	damage     damage
}

func newScanner() *scanner {
	return &scanner{buffer: make([]byte, bufferSize)}
}

// start begins on a segment. fill reports what is wrong with it.
func (s *scanner) start(content Content, to sink) {
	s.scan, s.nextLead = scan{to: to, lead: max(s.nextLead, content.Lead)}, 0
	if !content.Gzip {
		s.plain = &plainFile{file: content.Data}
		s.source = s.plain
	} else if s.source = s.unpackers.open(content.Data); content.Limit > 0 {
		s.source = io.LimitReader(s.source, content.Limit+1) // Asking for a byte more makes gzip compare the checksum.
	}
}

// rewind starts on a truncated file again. If it has kept its first records, they are not taken twice.
func (s *scanner) rewind() {
	plain := &plainFile{file: s.plain.file}
	next := scan{to: s.to, source: plain, plain: plain, lastAt: s.lastAt}
	if s.plain.startIsIntact() {
		next.takenUntil = s.lastAt
	}
	s.scan = next
}

// fill reads once and takes the records that this completes. It returns io.EOF at the present end.
func (s *scanner) fill() error {
	n, err := s.source.Read(s.buffer[s.held:min(s.held+readSize, len(s.buffer))])
	rest := s.buffer[:s.held+n]
	s.hasZeros = bytes.IndexByte(rest, 0) >= 0
	for end := bytes.IndexByte(rest, '\n'); end >= 0; end = bytes.IndexByte(rest, '\n') {
		s.takeLine(rest[:end], rest[end+1:])
		rest = rest[end+1:]
		s.offset += int64(end + 1)
	}
	if len(rest) == len(s.buffer) {
		rest = s.takeLongLine(rest)
		s.offset += int64(len(s.buffer) - len(rest))
	}
	if at, err := s.last.Time(); err == nil {
		s.lastAt = at
	}
	s.last = record.Record{} // It points into the buffer.
	s.held = copy(s.buffer, rest)
	return err
}

// finish takes what is left of a file that will not grow.
func (s *scanner) finish() {
	rest := s.buffer[:s.held]
	if s.oversized != nil {
		s.takeLine(rest, nil)
		s.damage.torn++
		s.to.gap()
	} else if rest = s.takeDamage(rest, nil); len(bytes.TrimSpace(rest)) > 0 {
		torn := bytes.TrimRight(rest, "\x00")
		s.damage.zeros += len(rest) - len(torn)
		s.takeTorn(torn)
	}
	s.held = 0
}

func (s *scanner) takeLine(line, following []byte) {
	if s.oversized != nil {
		end := *s.oversized
		end.Text, s.oversized = line, nil
		s.take(end)
		return
	}
	if s.takeDocker(line) {
		return
	}
	line = s.takeDamage(line, following)
	if r, err := record.Parse(line); err == nil {
		s.take(r)
	} else {
		s.takeStranger(line)
	}
	s.skipping = false
}

func (s *scanner) takeDocker(line []byte) bool {
	if len(line) == 0 || line[0] != '{' {
		return false
	}
	r, err := record.ParseDocker(line)
	if err == nil {
		s.take(r)
	}
	return err == nil
}

// takeStranger takes a line that is no CRI record. It may end in a record of Docker's.
func (s *scanner) takeStranger(line []byte) {
	if at := bytes.LastIndex(line, []byte(record.DockerStart)); at >= 0 {
		if r, err := record.ParseDocker(line[at:]); err == nil {
			s.takeTorn(line[:at])
			s.take(r)
			return
		}
	}
	if !s.skipping && len(bytes.TrimSpace(line)) > 0 {
		s.damage.strangers++
		s.to.gap()
	}
}

// takeLongLine takes the start of a line that fills the buffer, and returns what
// to keep. A record that long is passed on as several partial ones.
func (s *scanner) takeLongLine(start []byte) (rest []byte) {
	if s.oversized != nil {
		s.take(record.Record{Stream: s.oversized.Stream, Partial: true, Text: start})
		return nil
	}
	if rest = s.takeDamage(start, nil); len(rest) < len(start) {
		return rest
	}
	r, err := record.Parse(start)
	if err != nil {
		s.takeStranger(start)
		s.skipping = true
		return start[len(start)-record.MaxHeader:] // A record may start there.
	}
	s.oversized = &record.Record{Stream: r.Stream, Partial: r.Partial}
	r.Partial = true
	s.take(r)
	return nil
}

// takeDamage takes the holes and torn records that a line starts with, and returns the rest.
func (s *scanner) takeDamage(line, following []byte) []byte {
	for offset := s.offset; s.hasZeros; {
		start, end := findHole(line, offset)
		if end == 0 {
			break
		}
		s.takeTorn(s.takeTornRecords(line[:start], line[end:]))
		s.damage.zeros += end - start
		s.to.gap()
		line, offset = line[end:], offset+int64(end)
	}
	return s.takeTornRecords(line, following)
}

func (s *scanner) takeTornRecords(line, following []byte) []byte {
	for at := findSecondRecord(line, following); at >= 0; at = findSecondRecord(line, following) {
		s.takeTorn(line[:at])
		line = line[at:]
	}
	return line
}

// takeTorn takes a record without its end. What text it has becomes a line of its own.
func (s *scanner) takeTorn(torn []byte) {
	if len(torn) == 0 {
		return
	}
	if r, err := record.Parse(torn); err == nil && len(r.Text) > 0 {
		s.take(r)
	}
	s.damage.torn++
	s.to.gap()
}

func (s *scanner) take(r record.Record) {
	if !s.takenUntil.IsZero() {
		if at, _ := r.Time(); !at.After(s.takenUntil) {
			return
		}
		s.takenUntil = time.Time{}
	}
	s.last.Stamp, s.inLead = r.Stamp, s.offset < s.lead
	s.to.add(r)
	s.inLead = false
}
