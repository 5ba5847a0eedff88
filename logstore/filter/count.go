package filter

import (
	"time"

	"github.com/sweepd/sweepd/logstore/record"
)

// Count is how many lines of each level there are in one step of time.
type Count struct {
	Start  time.Time            `json:"start"`
	Levels [record.Levels]int64 `json:"levels"`
}

// Total returns the lines of all levels.
func (c Count) Total() (total int64) {
	for _, lines := range c.Levels {
		total += lines
	}
	return total
}

// StepOf returns the start of the step that has that time. Steps are counted from 1970.
func (f Filter) StepOf(at time.Time) time.Time {
	nanoseconds := max(at.UnixNano(), 0)
	return time.Unix(0, nanoseconds-nanoseconds%int64(f.CountStep)).UTC()
}
