// Package survey gathers what the retention planner needs to know of a container: its files, its state and the settings.
package survey

import (
	"maps"
	"sync"
	"time"

	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/settings"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// backlogTime is how long after the agent's start the plain files that it found may wait to be compressed.
const backlogTime = 10 * time.Second

// Surveyor reads containers' directories.
type Surveyor struct {
	logs      logdir.Root
	settings  *settings.Current
	startedAt time.Time
	notes     tracker.Local[notes]
}

// notes are what is remembered of one container's files.
type notes struct {
	mu sync.Mutex
	// starts has the times of first lines, which are costly to read.
	starts map[fileID]time.Time
	// firstSeen stands in for modification times that lie in the future. It is keyed by stem, as unusable is.
	firstSeen        map[string]time.Time
	unusable         map[string]bool
	compressionFails bool
}

type fileID struct {
	name  string
	inode uint64
}

// New returns a Surveyor.
func New(logs logdir.Root, settings *settings.Current) *Surveyor {
	return &Surveyor{logs: logs, settings: settings, startedAt: time.Now()}
}

// Forget releases what is remembered of a container that is gone.
func (s *Surveyor) Forget(c *tracker.Container) { s.notes.Forget(c) }

// MarkUnusable notes that a rotated file can be neither compressed nor joined.
func (s *Surveyor) MarkUnusable(c *tracker.Container, stem string) {
	n := s.notes.Of(c)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.unusable == nil {
		n.unusable = map[string]bool{}
	}
	n.unusable[stem] = true
}

// SetCompressionFails notes whether the last work on a compressed file failed. Limits are then held by dropping.
func (s *Surveyor) SetCompressionFails(c *tracker.Container, fails bool) {
	n := s.notes.Of(c)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.compressionFails = fails
}

// CompressionFails returns what SetCompressionFails noted.
func (s *Surveyor) CompressionFails(c *tracker.Container) bool {
	n := s.notes.Of(c)
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.compressionFails
}

// Survey describes a container's run. dir is its directory.
func (s *Surveyor) Survey(c *tracker.Container, dir *logdir.Dir) (retention.Run, error) {
	// A rotation may begin or end during the listing.
	wasRotating := isRotating(c.State())
	files, err := dir.Run(c.Live)
	if err != nil {
		return retention.Run{}, err
	}
	state, current, now := c.State(), s.settings.Load(), time.Now()
	run := retention.Run{
		Files: files, Limits: state.Limits, Now: now,
		Rotating: wasRotating || isRotating(state) || files.Live == nil,
		Reading:  state.Reading, Kubelet: c.KubeletKeeps(),
		Compression: retention.Compression{
			On: current.CompressionLevel > 0, Delay: current.CompressDelay,
		},
	}
	if c.CreatedAt.Before(s.startedAt) && state.HeldAt.IsZero() {
		run.Compression.BacklogUntil = s.startedAt.Add(backlogTime)
	}
	if current.ObserveOnly {
		run.Rotating = files.Live == nil // Nothing is inspected.
	}
	if state.LimitsUnknown {
		run.Limits.MaxFiles = 0
	}
	if state.AwaitsPod {
		run.Limits = limits.Limits{MaxSize: state.Limits.MaxSize}
	}
	if state.MayRun() {
		run.Writer = &retention.Writer{Rate: state.Live.HighRate(now)}
		if files.Live != nil && files.Live.Inode == state.Live.Inode {
			run.Writer.FirstWrite = state.Live.FirstWrite
		}
	}
	s.notes.Of(c).apply(&run, dir)
	return run, nil
}

func isRotating(state tracker.State) bool {
	return state.Phase == tracker.Rotating || state.NeedsInspection(time.Now())
}

// apply puts the files in order, and adds what is remembered of them.
func (n *notes) apply(run *retention.Run, dir *logdir.Dir) {
	n.mu.Lock()
	defer n.mu.Unlock()
	starts := map[fileID]time.Time{}
	start := func(file logdir.File) time.Time {
		id := fileID{file.Name, file.Inode}
		at, known := n.starts[id]
		if !known {
			at = dir.Start(file)
		}
		starts[id] = at
		return at
	}
	run.Files.Rotated = logdir.OrderBy(run.Files.Rotated, start)
	if len(run.Files.Rotated) > 0 {
		run.OldestLine = start(run.Files.Rotated[0].Best())
	}
	n.starts = starts

	n.clampTimes(run.Files, run.Now)
	maps.DeleteFunc(n.unusable, func(stem string, _ bool) bool { return !run.Files.Has(stem) })
	run.Compression.Unusable = maps.Clone(n.unusable)
}

// clampTimes keeps a file that is stamped in the future from escaping the age limit.
func (n *notes) clampTimes(run logdir.Run, now time.Time) {
	var firstSeen map[string]time.Time
	for _, segment := range run.Rotated {
		seen, known := n.firstSeen[segment.Stem]
		if !known && !segment.Best().Modified.After(now) {
			continue
		}
		if !known {
			seen = now
		}
		if firstSeen == nil {
			firstSeen = map[string]time.Time{}
		}
		firstSeen[segment.Stem] = seen
		for _, file := range []*logdir.File{segment.Plain, segment.Gzip} {
			if file != nil && file.Modified.After(now) {
				file.Modified = seen
			}
		}
	}
	n.firstSeen = firstSeen
}

// InDir runs work in the container's directory, unless that or the container is gone.
func (s *Surveyor) InDir(c *tracker.Container, work func(*logdir.Dir) error) error {
	if c.State().Phase == tracker.Gone {
		return nil
	}
	dir, err := s.logs.Open(c.Dir)
	if err != nil {
		c.SetHistory(tracker.History{})
		return logdir.IgnoreGone(err)
	}
	defer dir.Close()
	return logdir.IgnoreGone(work(dir))
}
