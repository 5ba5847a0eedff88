package prune

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	// backlogTime is how long after the agent's start the plain files that it found may wait to be compressed.
	backlogTime = 10 * time.Second
	// stampSlack allows for the coarse clock that stamps files.
	stampSlack = 20 * time.Millisecond
	// postponedRecently covers the time from the kubelet's rotation of a file that was left to it until it is counted.
	postponedRecently = 5 * time.Second
)

// notes are what is remembered of one container's files.
type notes struct {
	// foreign has the stems of the kubelet's files that were counted. Only the quick queue uses it, and only the slow one whole.
	foreign map[string]bool
	whole   wholeFiles
	// compressionFails is true while the work on compressed files keeps failing.
	compressionFails atomic.Bool

	mu sync.Mutex
	// starts has the times of first lines, which are costly to read.
	starts map[fileID]time.Time
	// firstSeen stands in for modification times that lie in the future. It is keyed by stem, as unusable is.
	firstSeen map[string]time.Time
	unusable  map[string]bool
}

type fileID struct {
	name  string
	inode uint64
}

// notesOf remembers nothing of the archive.
func (p *Pruner) notesOf(target tracker.Target) *notes {
	if target.Run == nil {
		return &notes{}
	}
	return p.notes.Of(target.Run)
}

func (n *notes) markUnusable(stem string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.unusable == nil {
		n.unusable = map[string]bool{}
	}
	n.unusable[stem] = true
}

// listPresent describes a container's run in podLogsDir, unless the container is gone.
func (p *Pruner) listPresent(c *tracker.Container) ([]run, error) {
	before := c.State()
	if before.Phase == tracker.Gone {
		return nil, nil
	}
	wasRotating := isRotating(before) // A rotation may begin or end during the listing.
	dir, err := p.node.Logs.Open(c.Dir)
	if err != nil {
		c.SetHistory(tracker.History{})
		return nil, err
	}
	files, err := dir.Run(c.Live)
	if err != nil {
		dir.Close()
		return nil, err
	}
	described := p.describePresent(c, files, wasRotating)
	p.notes.Of(c).apply(&described, dir)
	return []run{{Run: described, Place: Place{Dir: dir, Path: c.Dir, Live: c.Live}, target: tracker.Target{Run: c}}}, nil
}

func (p *Pruner) describePresent(c *tracker.Container, files logdir.Run, wasRotating bool) retention.Run {
	state, current, now := c.State(), p.node.Settings.Load(), time.Now()
	run := retention.Run{
		Files: files, Limits: state.Limits, Now: now,
		Rotating: wasRotating || isRotating(state) || files.Live == nil,
		Reading:  state.Reading, Kubelet: c.KubeletKeeps(),
		Compression: retention.Compression{
			On: current.CompressionLevel > 0, Delay: current.CompressDelay,
		},
	}
	if c.CreatedAt.Before(p.startedAt) && state.PostponedAt.IsZero() {
		run.Compression.BacklogUntil = p.startedAt.Add(backlogTime)
	}
	if current.Uploads(c.Owner.Pod.Namespace) {
		run.UnsentFrom = state.SentUntil.Add(-stampSlack) // Before the first upload, that precedes all lines.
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
	return run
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

// countForeign counts the kubelet's files that are new, unless their rotation was left to it for a reader's sake.
func (p *Pruner) countForeign(c *tracker.Container, run logdir.Run) {
	known, state := &p.notes.Of(c).foreign, c.State()
	leftToKubelet := time.Since(state.PostponedAt) < postponedRecently
	seen := map[string]bool{}
	for _, segment := range run.Rotated {
		if !segment.Foreign {
			continue
		}
		seen[segment.Stem] = true
		foundAtStart := *known == nil && segment.Best().Modified.Before(p.startedAt.Add(-stampSlack))
		if foundAtStart || leftToKubelet || (*known)[segment.Stem] {
			continue
		}
		p.node.Report.ForeignRotations.Inc()
		p.warnedForeign.Do(func() {
			p.node.Report.Log.Warn("the kubelet rotated a log before sweepd did; make its containerLogMaxSize and "+
				"containerLogMaxFiles at least as large as sweepd's, or as the ceilings if pods raise them",
				c.Attr(), "limit", units.Size(state.Limits.MaxSize).String())
		})
	}
	*known = seen
}
