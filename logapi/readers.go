package logapi

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sweepd/sweepd/internal/config/units"
)

// Reader is a program that follows a container's log.
type Reader struct {
	// Name is NAMESPACE/WORKLOAD of its pod, or else its command.
	Name string `json:"name"`
	// LagBytes is what it has yet to read. It is absent if the agent may not inspect the reader.
	LagBytes *int64 `json:"lagBytes,omitempty"`
}

func (r Reader) lag() int64 { return *cmp.Or(r.LagBytes, new(int64(0))) }

// Readers has each name once, the furthest behind first.
type Readers []Reader

// With returns a new list that has the others too. The lags of one name add up.
func (r Readers) With(others ...Reader) Readers {
	sum := slices.Clone(r)
	for _, other := range others {
		at := slices.IndexFunc(sum, func(known Reader) bool { return known.Name == other.Name })
		switch {
		case at < 0:
			sum = append(sum, other)
		case other.LagBytes != nil:
			sum[at].LagBytes = new(sum[at].lag() + other.lag())
		}
	}
	slices.SortFunc(sum, func(a, b Reader) int { return cmp.Or(cmp.Compare(b.lag(), a.lag()), strings.Compare(a.Name, b.Name)) })
	return sum
}

// Cells returns the columns READERS and LAG, which list the readers in the same order.
func (r Readers) Cells() (names, lags string) {
	var eachName, eachLag []string
	for _, reader := range r {
		lag := "?"
		if reader.LagBytes != nil {
			lag = units.Size(*reader.LagBytes).Rounded()
		}
		eachName, eachLag = append(eachName, reader.Name), append(eachLag, lag)
	}
	return strings.Join(eachName, ","), strings.Join(eachLag, ",")
}
