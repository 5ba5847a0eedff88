package retention

import (
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

// File is one that may be dropped.
type File struct {
	// Space is what dropping it frees.
	logdir.Space
	// ArchivedAt is since when only the archive has it, or zero.
	ArchivedAt time.Time
}

// FileOf describes a rotated file in podLogsDir.
func FileOf(segment logdir.Segment) File {
	return File{Space: logdir.Space{Bytes: segment.Size(), Files: 1}}
}

// Usage is what a container's logs take on disk. It keeps no names, so that a node's many files cost little memory.
type Usage struct {
	Bytes int64
	// Droppable is in the order in which they go.
	Droppable []File
	// Rotatable is the size of a live file that could be dropped after a rotation.
	Rotatable int64
}

// Add counts a run, which must be newer than those counted so far. closed are its files that may be dropped.
func (u *Usage) Add(run logdir.Run, closed []logdir.Segment) {
	u.Bytes += run.Size()
	for _, segment := range closed {
		u.Droppable = append(u.Droppable, FileOf(segment))
	}
}

// Freeable returns what dropping can free, now or after a rotation.
func (u Usage) Freeable() int64 {
	bytes := u.Rotatable
	for _, file := range u.Droppable {
		bytes += file.Bytes
	}
	return bytes
}
