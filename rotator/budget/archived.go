package budget

import (
	"slices"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/rotator/retention"
)

// archived is what only the archive has of a container.
type archived struct {
	runs, floodStarts, held retention.Usage
}

func archivedOf(runs []archive.Run) (a archived) {
	for _, run := range runs {
		var usage *retention.Usage
		switch run.Kind {
		case archive.FloodStart:
			usage = &a.floodStarts
		case archive.Held:
			usage = &a.held
		default:
			usage = &a.runs
		}
		usage.Add(run.Own(), run.Own().Rotated)
	}
	return a
}

func (a archived) bytes() int64 { return a.runs.Bytes + a.floodStarts.Bytes + a.held.Bytes }

// with returns the container's ordinary usage, given that of podLogsDir.
func (a archived) with(present retention.Usage) retention.Usage {
	present.Bytes += a.runs.Bytes + a.floodStarts.Bytes
	present.Droppable = inDropOrder(a.runs.Droppable, present.Droppable, a.floodStarts.Droppable)
	return present
}

// inDropOrder puts the starts of floods just before the newest file. They are the oldest, but the flood must not push them out.
func inDropOrder[T int64 | file](archived, present, floodStarts []T) []T {
	if len(archived)+len(floodStarts) == 0 {
		return present
	}
	ordinary := slices.Concat(archived, present)
	return slices.Insert(ordinary, max(len(ordinary)-1, 0), floodStarts...)
}
