package history

import (
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/record"
)

// tally counts lines in place of passing them on. A line that comes in pieces is passed on, since only its reader can match it.
type tally struct {
	filter filter.Filter
	out    Output
	count  filter.Count
	// inPieces is set within such a line.
	inPieces [record.Streams]bool
	fields   record.FieldReader
}

func (t *tally) add(line record.Line) {
	if line.Partial || t.inPieces[line.Stream] {
		t.inPieces[line.Stream] = line.Partial
		t.out.Add(line)
		return
	}
	if start := t.filter.StepOf(line.Time); !start.Equal(t.count.Start) {
		t.flush()
		t.count.Start = start
	}
	t.count.Levels[t.fields.Level(record.Shown(line.Text))]++
}

func (t *tally) flush() {
	if t.count.Total() > 0 {
		t.out.Count(t.count)
	}
	t.count = filter.Count{}
}
