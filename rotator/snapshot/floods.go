package snapshot

import (
	"cmp"
	"context"
	"errors"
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

var errGivenUp = errors.New("the disk was short of space")

// Floods announces loud containers and saves the start of their floods. That may be dropped before the flood has lasted
// long enough to be known for one, so it is pinned at the first rotation, and copied only if the container turns out loud.
type Floods struct {
	*queue.Queue[*tracker.Container]
	node *tracker.Node

	// mu guards starts, and what changes in each.
	mu sync.Mutex
	// last has each container's last start that was pinned, and starts those that still are.
	last   tracker.Local[*start]
	starts map[*tracker.Container][]*start
}

// start is the rotated file in which an episode began, and one on either side. It may have begun with that file's last line.
type start struct {
	since time.Time
	// firstLine is that of the file in which it began.
	firstLine time.Time
	pins      []logdir.Pin
	// awaitsNext is true until the next file has been rotated.
	awaitsNext bool
	followsGap bool
	loud       bool
	// saving keeps ReleaseUnlinked away from the pins.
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

// releaseUnlinked keeps the first stretch of files that are still there, so that what is saved has no gap.
func (s *start) releaseUnlinked() (released bool) {
	all := len(s.pins)
	for len(s.pins) > 0 && s.pins[0].IsUnlinked() {
		s.pins[0].Release()
		s.pins, s.followsGap = s.pins[1:], true
	}
	if gap := slices.IndexFunc(s.pins, logdir.Pin.IsUnlinked); gap >= 0 {
		release(s.pins[gap:])
		s.pins = s.pins[:gap]
	}
	return len(s.pins) < all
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
	start := "The start of the flood will be copied to the archive"
	switch settings := f.node.Settings.Load(); {
	case settings.ObserveOnly:
		start = "The agent only observes, so it applies no limit and saves nothing"
	case !settings.Archives(c.Owner.Pod.Namespace):
		start = "The archive is off, so the start of the flood is not saved"
	case f.hasGivenUp(c):
		start = "The disk was short of space, so the start of the flood is not saved"
	}
	rate := units.Size(state.Live.Rate(now)).Rounded()
	f.node.Report.Log.Warn("a container floods its log", c.Attr(), "rate", rate+"/s")
	f.node.Report.Notify(c.Owner.Pod, telemetry.LoudContainer, fmt.Sprintf(
		"container %s writes %s/s, and has been loud since %s. Its history now reaches back %s. %s",
		c.Owner.Name, rate, state.Flood.Since.UTC().Format(time.RFC3339), units.Duration(reach), start))
	f.Add(c)
}

// Pin is called before a container's files are pruned.
func (f *Floods) Pin(c *tracker.Container, dir *logdir.Dir, run retention.Run) error {
	flood, last := c.State().Flood, f.last.Of(c)
	goesOn := flood.Loud || flood.Lasts(time.Now())
	isNew := *last == nil || !(*last).since.Equal(flood.Since)
	if !goesOn || !isNew && !f.awaitsNext(*last) || !f.node.Settings.Load().Archives(c.Owner.Pod.Namespace) {
		return nil
	}
	files := filesWithLines(run.Files)
	began := 0
	for i, file := range slices.Backward(files) {
		if began = i; !dir.Start(file).After(flood.Since) {
			break
		}
	}
	closed := len(filesWithLines(logdir.Run{Rotated: retention.Closed(run.Files, run.Rotating)}))
	hasNext := began+1 < closed
	if began >= closed || !isNew && !hasNext {
		return nil // The runtime still writes to the file that is wanted.
	}
	firstLine := dir.Start(files[began])
	pins, err := pinAll(dir, files[max(began-1, 0):min(began+2, closed)])
	if err != nil {
		return err
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	switch s := *last; {
	case isNew:
		*last = &start{since: flood.Since, firstLine: firstLine, pins: pins, followsGap: began > 1 || dir.HasDropped(c.Live)}
		f.starts[c] = append(f.starts[c], *last)
	case s.awaitsNext && !firstLine.After(s.firstLine):
		s.pins = append(s.pins, pins...)
	default:
		release(pins) // The start is being saved, or lines are missing between it and these.
	}
	(*last).awaitsNext = isNew && !hasNext
	f.Add(c)
	return nil
}

func (f *Floods) awaitsNext(s *start) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return s.awaitsNext
}

func (f *Floods) handle(ctx context.Context, c *tracker.Container) error {
	for s := f.oldest(c); s != nil; s = f.oldest(c) {
		flood, now := c.State().Flood, time.Now()
		isCurrent := flood.Since.Equal(s.since)
		s.loud = s.loud || isCurrent && flood.Loud
		mayWait := now.Sub(s.since) < patience*f.node.Settings.Load().LoudAfter
		isReady := s.loud && !f.awaitsNext(s)
		if !isReady && isCurrent && flood.Lasts(now) && mayWait {
			f.AddAfter(c, verdictPoll)
			return nil
		}
		f.setSaving(s, true)
		err := f.saveIfLoud(ctx, c, s)
		f.setSaving(s, false)
		if err != nil && mayWait && !errors.Is(err, errGivenUp) {
			return err
		}
		f.dismiss(c)
		if err != nil && ctx.Err() == nil {
			f.node.Report.Log.Warn("the start of a flood is not saved", c.Attr(), "err", err)
			f.node.Report.Notify(c.Owner.Pod, telemetry.LogsDropped, fmt.Sprintf("the start of container %s's flood is not saved: %v", c.Owner.Name, err))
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
	s.saving, s.awaitsNext = saving, false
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

// saveIfLoud copies the rotation in which the flood began, and one on either side. A joined file holds more than those.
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
		// A file may be pinned twice, or be joined to another since.
		for _, piece := range pieces {
			if len(rotations) == 0 || piece.Start.After(rotations[len(rotations)-1].Start) {
				rotations = append(rotations, piece)
			}
		}
	}
	if len(rotations) == 0 {
		return errGivenUp
	}
	began := 0
	for i, rotation := range rotations {
		if !rotation.Start.After(s.since) {
			began = i
		}
	}
	pieces := rotations[max(began-1, 0):min(began+2, len(rotations))]
	if err := f.checkSpace(pieces); err != nil {
		return err
	}
	var maxAge time.Duration
	if pieces[0].Start.After(c.State().AskedAt) { // An annotation removes no earlier line.
		maxAge = c.OwnMaxAge(current)
	}
	return save(ctx, f.node, current.Archive, archive.Copy{
		Container: run.Container, Label: archive.Label{Attempt: run.Attempt, Kind: archive.FloodStart, At: time.Now()},
		Pieces: pieces, FollowsGap: s.followsGap || began > 1, MaxAge: maxAge,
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
