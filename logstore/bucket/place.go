package bucket

import (
	"cmp"
	"slices"
)

// Place is a byte of a run's log. It stays the same when the file is rotated, compressed, joined or trimmed.
type Place struct {
	// File is the time of the first record of the rotation, in Unix nanoseconds.
	File int64 `json:"file"`
	// Offset counts the rotation's bytes before compression.
	Offset int64 `json:"offset"`
}

// Compare orders the places of one run.
func (p Place) Compare(other Place) int {
	return cmp.Or(cmp.Compare(p.File, other.File), cmp.Compare(p.Offset, other.Offset))
}

// Part is what is to be read of a member.
type Part struct {
	// Index is the member's, in the slice that was joined.
	Index int
	// Skip is how many of its first bytes an earlier part has too. A record begins there.
	Skip int64
	// Continues is true if it follows the part before without a gap. The first part continues if it is the run's start.
	Continues bool
}

// Join puts the members of one run, from any packs, in order, so that each byte comes once.
func Join(members []Member) []Part {
	parts := make([]Part, len(members))
	for i := range parts {
		parts[i].Index = i
	}
	slices.SortStableFunc(parts, func(a, b Part) int {
		first, second := &members[a.Index], &members[b.Index]
		return cmp.Or(first.Place.Compare(second.Place), cmp.Compare(second.Length, first.Length))
	})
	// Any copy of a rotation's first member may be the one that knows what came before it.
	follows := map[[2]Place]bool{}
	for _, m := range members {
		if m.Place.Offset == 0 && !m.Gap {
			follows[[2]Place{m.After, m.Place}] = true
		}
	}

	joined := parts[:0]
	var covered Place
	for _, part := range parts {
		m := &members[part.Index]
		if len(joined) > 0 && m.End().Compare(covered) <= 0 {
			continue
		}
		if m.Place.File == covered.File && m.Place.Offset <= covered.Offset {
			part.Skip, part.Continues = covered.Offset-m.Place.Offset, true
		} else {
			part.Continues = follows[[2]Place{covered, m.Place}]
		}
		joined, covered = append(joined, part), m.End()
	}
	return joined
}
