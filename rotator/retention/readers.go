package retention

import (
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

// beginning is before all lines.
var beginning = time.Unix(0, 0)

// isNeeded reports whether a reader needs a file plain. Some let go of a file once it is deleted.
func (p *planner) isNeeded(segment logdir.Segment) bool {
	if segment.Plain == nil {
		return false
	}
	isNewest := len(p.kept) > 0 && segment.Stem == p.kept[len(p.kept)-1].Stem
	return slices.Contains(p.Reading.Unfinished, segment.Plain.Inode) || p.Reading.Unsure || p.Reading.LeftToKubelet && isNewest
}

// owedFrom returns from when on lines are kept for a reader, if they fit. It is zero if none are.
func (p *planner) owedFrom() time.Time {
	if p.Reading.Unsure {
		return beginning
	}
	protected := p.protectedFrom()
	if p.Reading.OwedFrom.IsZero() || !protected.IsZero() && protected.Before(p.Reading.OwedFrom) {
		return protected
	}
	return p.Reading.OwedFrom
}

// protectedFrom returns from when on lines are kept for a reader even past the total: it must miss no more than
// under the kubelet alone. It is zero if none are.
func (p *planner) protectedFrom() time.Time {
	from := p.Reading.OwedFrom
	switch {
	case p.Reading.Unsure || p.Reading.LeftToKubelet:
		from = beginning
	case !p.Reading.OutranksTotal || from.IsZero():
		return time.Time{}
	}
	if p.Kubelet.Since.After(from) {
		return p.Kubelet.Since
	}
	return from
}

// hasLinesFrom is false for a zero time.
func hasLinesFrom(segment logdir.Segment, from time.Time) bool {
	return !from.IsZero() && !segment.Best().Modified.Before(from)
}

// canTrim reports whether the oldest file has members that end before a time, which may be zero for no bound.
func (p *planner) canTrim(before time.Time) bool {
	return p.kept[0].Plain == nil && p.Compression.On && !p.Reading.WholeFiles && (before.IsZero() || p.OldestLine.Before(before))
}
