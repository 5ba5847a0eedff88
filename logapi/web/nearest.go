package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logapi/merge"
	"github.com/sweepd/sweepd/logstore/filter"
)

// nearest keeps a number of lines on one side of a key.
type nearest struct {
	from     key
	backward bool
	limit    int

	rows []row
	// cutoff is the key of the farthest row, once lines beyond it have been left out.
	cutoff key
	seen   map[*merge.Origin]int
}

// isFarther reports whether a lies beyond b, in the direction of reading.
func (n *nearest) isFarther(a, b key) bool {
	if n.backward {
		return a < b
	}
	return a > b
}

func (n *nearest) add(line wholeLine) {
	n.seen[line.origin]++
	at := keyOf(line)
	if n.from != "" && !n.isFarther(at, n.from) || n.cutoff != "" && n.isFarther(at, n.cutoff) {
		return
	}
	if n.rows = append(n.rows, newRow(line, at)); len(n.rows) >= 2*n.limit {
		n.trim()
	}
}

func (n *nearest) trim() {
	slices.SortFunc(n.rows, func(a, b row) int { return cmp.Compare(a.Key, b.Key) })
	switch surplus := len(n.rows) - n.limit; {
	case surplus <= 0:
	case n.backward:
		n.rows = slices.Delete(n.rows, 0, surplus)
		n.cutoff = n.rows[0].Key
	default:
		n.rows = n.rows[:n.limit]
		n.cutoff = n.rows[n.limit-1].Key
	}
}

// isPast reports whether no line that is read after one of that time can be kept.
func (n *nearest) isPast(at time.Time) bool {
	return !n.backward && n.cutoff != "" && at.Sub(n.cutoff.time()) > filter.Slack
}

// start is the time of the first row, or zero.
func (n *nearest) start() time.Time {
	if len(n.rows) == 0 {
		return time.Time{}
	}
	return n.rows[0].Key.time()
}

func (n *nearest) mostOfOneContainer() (most int) {
	for _, lines := range n.seen {
		most = max(most, lines)
	}
	return most
}
