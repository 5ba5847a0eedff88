package main

import (
	"fmt"
	"slices"
	"time"
)

// lateness holds how long after it was due each deletion came.
type lateness []time.Duration

func (l lateness) at(percent int) time.Duration {
	return slices.Sorted(slices.Values(l))[max((len(l)*percent+99)/100-1, 0)]
}

func latenessTable() {
	table("Lateness of deletion", "Count", "Least", "Median", "99th percentile", "Most")
}

func (l lateness) row(what string) {
	cells := []string{what, fmt.Sprint(len(l))}
	for _, percent := range []int{0, 50, 99, 100} {
		cells = append(cells, l.at(percent).Round(time.Millisecond).String())
	}
	row(cells...)
}
