package retention

import "github.com/sweepd/sweepd/logstore/logdir"

// Usage is what a container's logs take on disk. It keeps no names, so that a node's many files cost little memory.
type Usage struct {
	Bytes int64
	// Droppable has the sizes of the files that may be dropped, oldest first.
	Droppable []int64
	// Rotatable is the size of a live file that could be dropped after a rotation.
	Rotatable int64
}

// Add counts a run, which must be newer than those counted so far. closed are its files that may be dropped.
func (u *Usage) Add(run logdir.Run, closed []logdir.Segment) {
	u.Bytes += run.Size()
	for _, segment := range closed {
		u.Droppable = append(u.Droppable, segment.Size())
	}
}

// Freeable returns what dropping can free, now or after a rotation.
func (u Usage) Freeable() int64 {
	bytes := u.Rotatable
	for _, size := range u.Droppable {
		bytes += size
	}
	return bytes
}
