package merge

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/record"
)

// Counts is how many lines of one container match.
type Counts struct {
	Origin
	Total int64 `json:"total"`
	// Steps come oldest first. Those without a match are left out.
	Steps []filter.Count `json:"-"`
}

// Count counts the query's lines where they are stored, for each step of time. It leaves out containers without a
// match, and puts the one with the most first. With ErrIncomplete it returns what it could count.
func Count(ctx context.Context, source logapi.Source, query Query, step time.Duration, note func(string)) ([]Counts, error) {
	query.Filter.CountStep, query.Filter.Before, query.Filter.After, query.Follow = max(step, time.Millisecond), 0, 0, false
	out := &counter{filter: query.Filter, note: note, byOrigin: map[Origin]*Counts{}}
	err := Read(ctx, source, query, out)
	var all []Counts
	for _, counts := range out.byOrigin {
		counts.Steps = joinSteps(counts.Steps)
		all = append(all, *counts)
	}
	slices.SortFunc(all, func(a, b Counts) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Container, b.Container), cmp.Compare(a.PodUID, b.PodUID))
	})
	return all, err
}

// Sum adds up the steps of several containers.
func Sum(all []Counts) []filter.Count {
	var steps []filter.Count
	for _, counts := range all {
		steps = append(steps, counts.Steps...)
	}
	return joinSteps(steps)
}

// joinSteps sorts steps in place, and adds up those of one start.
func joinSteps(steps []filter.Count) []filter.Count {
	slices.SortFunc(steps, func(a, b filter.Count) int { return a.Start.Compare(b.Start) })
	joined := steps[:0]
	for _, step := range steps {
		last := len(joined) - 1
		if last < 0 || !joined[last].Start.Equal(step.Start) {
			joined = append(joined, step)
			continue
		}
		for level, lines := range step.Levels {
			joined[last].Levels[level] += lines
		}
	}
	return joined
}

// counter is the Output of Count.
type counter struct {
	filter   filter.Filter
	note     func(string)
	byOrigin map[Origin]*Counts
}

func (c *counter) add(origin Origin, count filter.Count) {
	if c.byOrigin[origin] == nil {
		c.byOrigin[origin] = &Counts{Origin: origin}
	}
	counts := c.byOrigin[origin]
	counts.Steps, counts.Total = append(counts.Steps, count), counts.Total+count.Total()
}

// Container counts the lines that were too long for their node to count.
func (c *counter) Container(origin Origin) func(record.Line) {
	var inPieces [record.Streams]bool
	return func(line record.Line) {
		if !inPieces[line.Stream] {
			count := filter.Count{Start: c.filter.StepOf(line.Time)}
			count.Levels[record.LevelOf(line.Text)] = 1
			c.add(origin, count)
		}
		inPieces[line.Stream] = line.Partial
	}
}

func (c *counter) Note(message string) { c.note(message) }
func (*counter) Flush() error          { return nil }
