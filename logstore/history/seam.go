package history

import (
	"encoding/binary"
	"time"

	"github.com/sweepd/sweepd/logstore/record"
)

// Open returns the stretches of the runs, oldest first, for a read from since on. The caller calls closeAll, also after an error.
func Open(runs []Run, since time.Time) (stretches []*Stretch, closeAll func(), err error) {
	keep := &keeper{since: since, left: maxKeptFiles}
	var closers []func()
	closeAll = func() {
		for _, closeRun := range closers {
			closeRun()
		}
	}
	for _, run := range runs {
		opened, closeRun, err := run.openStretches(keep)
		if err != nil {
			return nil, closeAll, err
		}
		stretches, closers = append(stretches, opened...), append(closers, closeRun)
	}
	return stretches, closeAll, nil
}

// Bounds names the rotations of a stretch that Open gave, by the times of their first records. first is zero if it has no record.
// For a saved copy, it also tells how many bytes it has of its last rotation.
func (s *Stretch) Bounds() (first, last time.Time, size int64) {
	if s.cursor != nil {
		return s.cursor.start(), time.Time{}, 0
	}
	content, err := s.Segments[len(s.Segments)-1].Open()
	if err == nil {
		defer content.close()
		var trailer [4]byte
		_, _ = content.Data.ReadAt(trailer[:], content.Data.Size()-int64(len(trailer))) // Reading the copy reports what is wrong with it.
		size = int64(binary.LittleEndian.Uint32(trailer[:]))
	}
	return s.first, s.last, size
}

// lead is the bytes at the start of a read that another store has given. They are read only for what they mean to later lines.
type lead struct {
	size int64
	of   *Stretch
	// segments is how many that stretch had. If its first is passed over, so is the lead.
	segments int
}

func (r *reader) expectLead(stretches []*Stretch) {
	if r.Lead > 0 && len(stretches) > 0 {
		r.lead = lead{size: r.Lead, of: stretches[0], segments: len(stretches[0].Segments)}
	}
}

func (r *reader) beginLead(s *Stretch) {
	if s == r.lead.of && len(s.Segments) == r.lead.segments {
		r.scanner.nextLead = r.lead.size
	}
}

// afterLead passes on the lines that a record after the lead brings forth.
func (r *reader) afterLead(emit func(record.Line)) func(record.Line) {
	return func(line record.Line) {
		if !r.scanner.inLead {
			emit(line)
		}
	}
}
