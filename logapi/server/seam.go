package server

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/filter"
)

// leadParts is how many parts two steps both read.
const leadParts = 2

// part is what is to be read of a member.
type part struct {
	*bucket.Stored
	skip int64
	// continues is true if it follows what was read before it without a gap, or starts the run.
	continues bool
}

// position is a place in a container's log.
type position struct {
	attempt int
	place   bucket.Place
}

// step is lines of the bucket, if it has parts, or else of the node.
type step struct {
	from position
	// notes tell of lines that neither has.
	notes []string

	parts []part
	// continued is true if the node's step takes over the lines that are unfinished at its end.
	continued bool

	seam logapi.Seam
}

// planner joins node and bucket so that each byte comes once. The node gives what it has, and the bucket the rest.
type planner struct {
	lines filter.Filter
	steps []step

	// at is how far the steps go in a run, and parts are all that the bucket has of that run.
	at    position
	parts []part
}

// planSteps returns the steps from a position on, and where they end.
func planSteps(lines filter.Filter, from position, stretches []logapi.Stretch, members []bucket.Stored) (_ []step, end position) {
	type run struct {
		stretches []logapi.Stretch
		members   []*bucket.Stored
	}
	runs := map[int]run{}
	for _, s := range stretches {
		isAhead := startOf(s).File >= from.place.File && endOf(s).Compare(from.place) > 0
		if r := runs[s.Attempt]; s.Attempt != from.attempt || isAhead {
			runs[s.Attempt] = run{append(r.stretches, s), r.members}
		}
	}
	for i, m := range members {
		r := runs[m.Attempt]
		runs[m.Attempt] = run{r.stretches, append(r.members, &members[i])}
	}
	p := planner{lines: lines}
	for _, attempt := range slices.Sorted(maps.Keys(runs)) {
		if p.at = (position{attempt: attempt}); attempt == from.attempt {
			p.at = from
		}
		if attempt >= from.attempt {
			p.planRun(runs[attempt].stretches, runs[attempt].members)
		}
	}
	return p.steps, p.at
}

var endOfRun = bucket.Place{File: math.MaxInt64}

func startOf(s logapi.Stretch) bucket.Place {
	return bucket.Place{File: cmp.Or(s.Start, endOfRun.File)}
}

func endOf(s logapi.Stretch) bucket.Place {
	return bucket.Place{File: cmp.Or(s.LastFile, endOfRun.File), Offset: s.LastSize}
}

func (p *planner) planRun(stretches []logapi.Stretch, members []*bucket.Stored) {
	plain := make([]bucket.Member, len(members))
	for i, m := range members {
		plain[i] = m.Member
	}
	p.parts = nil
	for _, joined := range bucket.Join(plain) {
		p.parts = append(p.parts, part{Stored: members[joined.Index], skip: joined.Skip, continues: joined.Continues})
	}
	for i, s := range stretches {
		// A copy that a gap follows is better read from the bucket, which has what came next.
		if isContinued := i+1 < len(stretches) && stretches[i+1].Continues; !isContinued && p.bucketHas(s) {
			continue
		}
		var notes []string
		if p.addParts(func(next part) bool { return next.Place.File < startOf(s).File }) {
			notes = p.addLead(s)
		} else if len(p.steps) == 0 && p.leapsTo(s) {
			notes = []string{describeSeam(s)}
		}
		p.addStretch(s, notes)
	}
	p.addParts(func(part) bool { return true })
}

// leapsTo reports whether a plan may miss lines by beginning with a stretch, if it starts within a run or has a Since.
func (p *planner) leapsTo(s logapi.Stretch) bool {
	if s.Start == 0 || s.Continues || p.at.place.File == s.Start || p.isBeforeWindow(s) {
		return false
	}
	next := p.remaining()
	hasStart := next < len(p.parts) && p.parts[next].Place == startOf(s)
	if p.at.place == (bucket.Place{}) {
		return !p.lines.Since.IsZero() && hasStart && p.parts[next].Gap
	}
	if !hasStart {
		return !p.isPastWindow(s)
	}
	return !p.part(next).continues
}

// isBeforeWindow reports whether a stretch starts before the window, and isPastWindow whether it starts after it.
func (p *planner) isBeforeWindow(s logapi.Stretch) bool {
	return time.Unix(0, s.Start).Add(filter.Slack).Before(p.lines.Since)
}

func (p *planner) isPastWindow(s logapi.Stretch) bool {
	return p.lines.EndsBefore(time.Unix(0, s.Start))
}

// bucketHas reports whether the bucket has all of a stretch from the window's start on.
func (p *planner) bucketHas(s logapi.Stretch) bool {
	first := p.partAt(startOf(s))
	if first < 0 && len(p.parts) > 0 && !p.parts[0].First.After(p.lines.Since) && p.parts[0].Place.Compare(startOf(s)) > 0 {
		first = 0
	}
	for i := first; i >= 0 && i < len(p.parts) && (i == first || p.parts[i].continues); i++ {
		if p.parts[i].End().Compare(endOf(s)) >= 0 {
			return true
		}
	}
	return false
}

// partAt returns the index of the part that starts there, or -1.
func (p *planner) partAt(start bucket.Place) int {
	return slices.IndexFunc(p.parts, func(next part) bool { return next.Place == start })
}

// adjoins reports whether the bucket shows that a stretch starts just at the position. A node cannot tell that of a saved copy.
func (p *planner) adjoins(s logapi.Stretch) bool {
	index := p.partAt(startOf(s))
	return index >= 0 && p.at.place != (bucket.Place{}) && p.parts[index].After == p.at.place && !p.parts[index].Gap
}

// remaining returns the index of the first part that has bytes after the position.
func (p *planner) remaining() int {
	index, _ := slices.BinarySearchFunc(p.parts, p.at.place, func(next part, at bucket.Place) int { return cmp.Or(next.End().Compare(at), -1) })
	return index
}

// part returns a part as it is to be read after the position.
func (p *planner) part(index int) part {
	next, at := p.parts[index], p.at.place
	if next.Place.File == at.File && next.Place.Offset <= at.Offset {
		next.skip, next.continues = at.Offset-next.Place.Offset, true
	} else if index == 0 && at != (bucket.Place{}) || !next.continues {
		next.continues = next.After == at && !next.Gap && next.Place.Offset == 0
	}
	return next
}

// addParts adds the next parts for as long as they are wanted, and reports whether there was one.
func (p *planner) addParts(isWanted func(part) bool) (added bool) {
	for i := p.remaining(); i < len(p.parts) && isWanted(p.part(i)); i++ {
		next := p.part(i)
		if len(p.steps) == 0 || len(p.steps[len(p.steps)-1].parts) == 0 {
			p.steps = append(p.steps, step{from: p.at})
		}
		last := &p.steps[len(p.steps)-1]
		if !added && !next.continues && p.missesLinesBefore(next) {
			last.notes = append(last.notes, p.describeLoss(next))
		}
		last.parts, p.at.place, added = append(last.parts, next), next.End(), true
	}
	return added
}

// missesLinesBefore reports whether what is absent before a part would be in the window. The bucket was asked for nothing older.
func (p *planner) missesLinesBefore(next part) bool {
	before := next.First
	if next.Gap {
		return before.After(p.lines.Since)
	}
	if next.Place.Offset > 0 {
		before = time.Unix(0, next.Place.File)
	} else if next.After.File != 0 {
		before = time.Unix(0, next.After.File)
	}
	return !before.Before(p.lines.Since)
}

func (p *planner) describeLoss(next part) string {
	if p.at.place == (bucket.Place{}) {
		return fmt.Sprintf("a limit has dropped the lines of run %d from before %s", next.Attempt, next.First.Format(time.RFC3339))
	}
	return fmt.Sprintf("gap in run %d: the next lines that were kept start at %s", next.Attempt, next.First.Format(time.RFC3339Nano))
}

// addLead reads on in the bucket for a little of the node's first rotation, which the node then reads in silence.
// So a line of several records crosses the seam whole. It returns a note if the two may not meet.
func (p *planner) addLead(s logapi.Stretch) (notes []string) {
	last := &p.steps[len(p.steps)-1]
	if p.isPastWindow(s) {
		if !p.adjoins(s) && last.parts[len(last.parts)-1].Last.Before(p.lines.Until) {
			return []string{describeSeam(s)}
		}
		return nil
	}
	count := 0
	last.continued = p.addParts(func(next part) bool {
		count++
		return count <= leadParts && next.continues && next.Place.File == s.Start && next.End().Compare(endOf(s)) <= 0
	})
	if last.continued || s.Start == 0 || p.isBeforeWindow(s) {
		return nil
	}
	return []string{describeSeam(s)}
}

func describeSeam(s logapi.Stretch) string {
	return fmt.Sprintf("run %d may have a gap: the node's lines start at %s, and the bucket's end before that",
		s.Attempt, time.Unix(0, s.Start).UTC().Format(time.RFC3339Nano))
}

func (p *planner) addStretch(s logapi.Stretch, notes []string) {
	if len(p.steps) == 0 || len(p.steps[len(p.steps)-1].parts) > 0 {
		next := step{from: p.at, notes: notes}
		if p.at.place.File == s.Start {
			next.seam.Lead = p.at.place.Offset
		}
		p.steps = append(p.steps, next)
	}
	last := &p.steps[len(p.steps)-1]
	last.seam.Only = append(last.seam.Only, logapi.Stretch{Attempt: s.Attempt, Start: s.Start, Continues: p.adjoins(s)})
	p.at.place = endOf(s)
}
