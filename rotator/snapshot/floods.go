package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/queue"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	// verdictPoll is how often an episode is asked whether it has ended.
	verdictPoll = time.Second
	// patience is how many times LoudAfter a start stays pinned. It takes disk space that no limit counts.
	patience = 3
)

// Floods announces loud containers and saves the start of their floods. That may be dropped before the flood has lasted
// long enough to be known for one, so it is pinned at the first rotation, and copied only if the container turns out loud.
type Floods struct {
	*queue.Queue[*tracker.Container]
	node *tracker.Node

	mu sync.Mutex
	// seen has the beginning of each container's last episode that was pinned, and starts those that still are.
	seen   tracker.Local[time.Time]
	starts map[*tracker.Container][]*start
}

// start is the rotated files that hold the beginning of an episode.
type start struct {
	since      time.Time
	pins       []logdir.Pin
	followsGap bool
	loud       bool
	// saving keeps ReleaseUnlinked away from the pins. Floods.mu guards it.
	saving bool
}

// NewFloods returns Floods. The caller must call Run.
func NewFloods(node *tracker.Node) *Floods {
	f := &Floods{node: node, starts: map[*tracker.Container][]*start{}}
	f.Queue = queue.New(queue.Options[*tracker.Container]{
		Name: "flood", Handle: f.handle, MaxRetryDelay: 5 * time.Second,
		OnError: func(c *tracker.Container, err error) { node.Report.Fail(telemetry.Save, err, c.Attr()) },
	})
	return f
}

// Close releases the pins, once nothing calls Pin any more.
func (f *Floods) Close() {
	for _, starts := range f.starts {
		for _, s := range starts {
			release(s.pins)
		}
	}
}

// ReleaseUnlinked gives up the pinned files that have been deleted since. They take space that dropping logs cannot
// free, and a disk that is short of it comes before the start of a flood.
func (f *Floods) ReleaseUnlinked() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for c, starts := range f.starts {
		for _, s := range starts {
			if !s.saving && s.releaseUnlinked() {
				f.node.Report.Log.Warn("giving up the start of a flood, since the disk is short of space", c.Attr())
			}
		}
	}
}

func (s *start) releaseUnlinked() (released bool) {
	var kept []logdir.Pin
	for _, pin := range s.pins {
		if pin.IsUnlinked() {
			pin.Release()
			released, s.followsGap = true, true
		} else {
			kept = append(kept, pin)
		}
	}
	s.pins = kept
	return released
}

// hasGivenUp reports whether nothing is left of the start that was pinned last.
func (f *Floods) hasGivenUp(c *tracker.Container) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	starts := f.starts[c]
	return len(starts) > 0 && len(starts[len(starts)-1].pins) == 0
}

// Announce tells a pod's owner that a container has become loud.
func (f *Floods) Announce(c *tracker.Container) {
	state, now := c.State(), time.Now()
	reach := now.Sub(cmp.Or(state.History.Oldest, state.Live.FirstWrite, now)).Round(time.Second)
	start := "The archive is off, so the start of the flood is not saved"
	if f.hasGivenUp(c) {
		start = "The disk was short of space, so the start of the flood is not saved"
	} else if f.node.Settings.Load().Archives(c.Owner.Pod.Namespace) {
		start = "The archive saves the start of the flood"
	}
	rate := units.Size(state.Live.Rate(now)).Rounded()
	f.node.Report.Log.Warn("a container floods its log", c.Attr(), "rate", rate+"/s")
	f.node.Report.Notify(c.Owner.Pod, telemetry.LoudContainer, fmt.Sprintf(
		"container %s writes %s/s, and has been loud since %s. Within its total of %s, its history now reaches back %s. %s",
		c.Owner.Name, rate, state.Flood.Since.UTC().Format(time.RFC3339), units.Size(state.Limits.Total()).Rounded(), units.Duration(reach), start))
	f.Add(c)
}

// Pin is called before a container's files are pruned.
func (f *Floods) Pin(c *tracker.Container, dir *logdir.Dir, run retention.Run) error {
	flood, seen := c.State().Flood, f.seen.Of(c)
	goesOn := flood.Loud || flood.Lasts(time.Now())
	if !goesOn || seen.Equal(flood.Since) || !f.node.Settings.Load().Archives(c.Owner.Pod.Namespace) {
		return nil
	}
	files := filesWithLines(run.Files)
	began := 0
	for i, file := range slices.Backward(files) {
		if began = i; !dir.Start(file).After(flood.Since) {
			break
		}
	}
	if began >= len(filesWithLines(logdir.Run{Rotated: retention.Closed(run.Files, run.Rotating)})) {
		return nil // The runtime still writes to that file.
	}
	pins, err := pinAll(dir, files[max(began-1, 0):began+1])
	if err != nil {
		return err
	}
	*seen = flood.Since
	f.mu.Lock()
	defer f.mu.Unlock()
	f.starts[c] = append(f.starts[c], &start{since: flood.Since, pins: pins, followsGap: began > 1 || dir.HasDropped(c.Live)})
	f.Add(c)
	return nil
}

func (f *Floods) handle(ctx context.Context, c *tracker.Container) error {
	for s := f.oldest(c); s != nil; s = f.oldest(c) {
		flood, now := c.State().Flood, time.Now()
		isCurrent := flood.Since.Equal(s.since)
		s.loud = s.loud || isCurrent && flood.Loud
		mayWait := now.Sub(s.since) < patience*f.node.Settings.Load().LoudAfter
		if !s.loud && isCurrent && flood.Lasts(now) && mayWait {
			f.AddAfter(c, verdictPoll)
			return nil
		}
		f.setSaving(s, true)
		err := f.saveIfLoud(ctx, c, s)
		f.setSaving(s, false)
		if err != nil && mayWait {
			return err
		}
		if f.dismiss(c); err != nil {
			return err
		}
	}
	return nil
}

func (f *Floods) oldest(c *tracker.Container) *start {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.starts[c]) == 0 {
		return nil
	}
	return f.starts[c][0]
}

func (f *Floods) setSaving(s *start, saving bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s.saving = saving
}

// dismiss releases the oldest start.
func (f *Floods) dismiss(c *tracker.Container) {
	f.mu.Lock()
	defer f.mu.Unlock()
	release(f.starts[c][0].pins)
	if f.starts[c] = f.starts[c][1:]; len(f.starts[c]) == 0 {
		delete(f.starts, c)
	}
}

// saveIfLoud copies the rotation in which the flood began and the one before it. A joined file holds more than those.
func (f *Floods) saveIfLoud(ctx context.Context, c *tracker.Container, s *start) error {
	current := f.node.Settings.Load()
	run, inPod := runOf(c)
	if !s.loud || !inPod || !current.Archives(run.Container.Pod.Namespace) {
		return nil
	}
	var rotations []logdir.Piece
	for _, pin := range s.pins {
		pieces, err := pin.Rotations()
		if err != nil {
			return err
		}
		rotations = append(rotations, pieces...)
	}
	if len(rotations) == 0 {
		return nil
	}
	began := 0
	for i, rotation := range rotations {
		if !rotation.Start.After(s.since) {
			began = i
		}
	}
	pieces := rotations[max(began-1, 0) : began+1]
	if err := f.checkSpace(pieces); err != nil {
		return err
	}
	return save(ctx, f.node, current.Archive, archive.Copy{
		Container: run.Container, Label: archive.Label{Attempt: run.Attempt, Kind: archive.FloodStart, At: time.Now()},
		Pieces: pieces, FollowsGap: s.followsGap || began > 1,
		MaxAge: c.OwnMaxAge(current),
	})
}

// checkSpace fails if the copy might take the disk's last blocks, which would cost the containers lines.
func (f *Floods) checkSpace(pieces []logdir.Piece) error {
	_, free, err := f.node.Logs.Space()
	for _, piece := range pieces {
		free -= 2 * (piece.To - piece.From)
	}
	if err == nil && free < 0 {
		return fmt.Errorf("save the start of a flood: %w", syscall.ENOSPC)
	}
	return err
}
