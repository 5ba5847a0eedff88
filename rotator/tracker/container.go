// Package tracker knows which containers exist, and owns the state of each. Other parts read that state as a
// copy, and change it only through the methods in container.go.
package tracker

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

// Phase says which part is responsible for a container's live file.
type Phase int

const (
	// Gone means that the runtime no longer has the container.
	Gone Phase = iota
	// Watched means that the monitor checks the file.
	Watched
	// Postponed means that the file is due, and the monitor waits for a reader.
	Postponed
	// Rotating means that the reopen workers rotate the file, or look for a half-done rotation.
	Rotating
	// Fileless means that the file is absent and the runtime will not make one on request.
	Fileless
)

// transitions lists the phases that may follow each.
var transitions = map[Phase][]Phase{
	Watched:   {Postponed, Rotating, Gone},
	Postponed: {Watched, Rotating, Gone},
	Rotating:  {Watched, Fileless, Gone},
	Fileless:  {Watched, Gone},
}

// Container is one run of a container, with its log. Its exported fields never change.
type Container struct {
	ID        string
	Owner     logdir.Container
	CreatedAt time.Time
	// Dir is below podLogsDir, Live is the live file's name, and File is both.
	Dir, Live, File string

	// annotations are the sandbox's. pod is nil until the API server has told it. It and annotated are under the Tracker's lock.
	annotations map[string]string
	pod         *limits.Pod
	annotated   annotated
	// Rotation has the result of the last attempt to rotate.
	Rotation telemetry.Condition
	// Compressing is held while a rotated file is compressed. One that was put back meanwhile would leave its lines twice.
	Compressing sync.Mutex
	// locals has the value of each Local.
	locals sync.Map

	mu      sync.Mutex
	state   State
	kubelet kubeletModel
	// noLineBefore is a time before which the run is known to have no line left.
	noLineBefore time.Time
}

// State is a copy of what is known of a container.
type State struct {
	Phase   Phase
	Runtime cri.State
	// Limits are in force. Asked are those of the annotations, which changed at AskedAt. They are lower while they would drop earlier lines.
	Limits, Asked limits.Limits
	AskedAt       time.Time
	// LimitsUnknown is true while the limits are provisional.
	LimitsUnknown bool
	// AwaitsPod is true while the pod's annotations may have changed since its sandbox was made.
	AwaitsPod bool
	// StorageBound is true if the pod has an ephemeral-storage limit, toward which its logs count.
	StorageBound bool
	Hold         Hold
	Live         Gauge
	Flood        Flood
	// LastHold identifies the last hold that was carried out.
	LastHold string
	// Superseded is true once a later run of the container has been seen.
	Superseded bool

	// Trigger is why the file is being rotated, or is to be whatever its size.
	Trigger telemetry.Trigger
	// InspectAt is when to look for a half-done rotation; zero for never.
	InspectAt time.Time
	// QueuedAt is when it last began Rotating, and PostponedSince and PostponedAt bound the last time that it was Postponed.
	QueuedAt, PostponedSince, PostponedAt time.Time

	Reading retention.Reading
	History History
	// SentUntil is the time of the last record that is in the bucket, or zero.
	SentUntil time.Time
}

// History describes the rotated files, as they were last pruned.
type History struct {
	Bytes int64
	// Oldest is the time of their first line, or zero.
	Oldest time.Time
	// PruneAt is when time alone calls for pruning; zero for never.
	PruneAt time.Time
	// WouldDrop is what pruning left undone, because the agent only observes.
	WouldDrop int64
}

// MayRun is true for a created container too, whose start nobody announces.
func (s State) MayRun() bool { return s.Runtime == cri.Running || s.Runtime == cri.Created }

// NeedsInspection reports whether the time has come to look for a half-done rotation.
func (s State) NeedsInspection(now time.Time) bool {
	return !s.InspectAt.IsZero() && !now.Before(s.InspectAt)
}

// Attr names the container in the agent's log.
func (c *Container) Attr() slog.Attr { return slog.String("container", c.Owner.String()) }

// State returns a copy of the state.
func (c *Container) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// enter reports whether the phase may follow the present one, and enters it if so. The caller holds the lock.
func (c *Container) enter(next Phase) bool {
	allowed := slices.Contains(transitions[c.state.Phase], next)
	if allowed {
		c.state.Phase = next
	}
	return allowed
}

// Observe takes in how the live file looks now, and returns the new state and the file's growth.
func (c *Container) Observe(file logdir.File, now time.Time) (State, int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.state
	if file.Inode != 0 && s.Phase == Fileless {
		c.enter(Watched)
	}
	if s.Live.Inode != 0 && file.Inode != s.Live.Inode && s.Phase != Rotating {
		// Someone else has rotated it.
		s.InspectAt = now
		s.Trigger = telemetry.TriggerNone
		s.History.Bytes += s.Live.Size
	}
	growth := s.Live.Observe(file, now)
	c.kubelet.add(growth, s.Limits, now)
	s.Flood.observe(growth, s.Live.Rate(now), now)
	return *s, growth
}

// Postpone notes that a due file waits for a reader, or with false that it no longer does.
func (c *Container) Postpone(postponed bool, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case postponed && c.enter(Postponed):
		c.state.PostponedSince, c.state.PostponedAt = now, now
	case postponed:
		c.state.PostponedAt = now
	case c.state.Phase == Postponed:
		c.enter(Watched)
	}
}

// Force asks for the file with that inode to be rotated whatever its size, and reports whether it will be.
func (c *Container) Force(trigger telemetry.Trigger, inode uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Phase == Rotating || c.state.Live.Inode != inode {
		return false
	}
	c.state.Trigger = trigger
	return true
}

// BeginRotation hands the file to the reopen workers. With TriggerNone they only inspect it.
func (c *Container) BeginRotation(trigger telemetry.Trigger, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.enter(Rotating) {
		return false
	}
	if trigger != telemetry.TriggerNone {
		c.state.Trigger = trigger
	}
	c.state.QueuedAt = now
	c.state.InspectAt = time.Time{}
	return true
}

// Rotated notes that the runtime has moved on from a file.
func (c *Container) Rotated(old logdir.File, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.state
	if old.Inode == s.Live.Inode {
		growth := s.Live.Observe(old, now)
		c.kubelet.add(growth, s.Limits, now)
		s.Flood.observe(growth, 0, now) // Only the monitor announces a loud one.
	}
	s.History.Bytes += old.Size
	s.Live.Observe(logdir.File{}, now)
	s.Trigger = telemetry.TriggerNone
}

// EndRotation hands the file back to the monitor. next is Watched or Fileless, and inspectAt may be zero.
func (c *Container) EndRotation(next Phase, inspectAt time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.enter(next)
	if c.state.Trigger == telemetry.TriggerSize {
		c.state.Trigger = telemetry.TriggerNone // The monitor decides that afresh.
	}
	if c.state.InspectAt.IsZero() {
		c.state.InspectAt = inspectAt
	}
}

// SetRuntimeState reports whether the state changed. An exit is final, whatever an older listing says.
func (c *Container) SetRuntimeState(state cri.State) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Runtime == state || c.state.Runtime == cri.Exited {
		return false
	}
	c.state.Runtime = state
	if state == cri.Exited {
		c.state.InspectAt = time.Now()
	}
	if c.state.Phase == Fileless {
		c.enter(Watched)
	}
	return true
}

// SetReading notes what the readers need.
func (c *Container) SetReading(reading retention.Reading) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.Reading = reading
}

// SetSentUntil notes how far the upload has come.
func (c *Container) SetSentUntil(at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.SentUntil = at
}

// SetHistory notes the result of pruning.
func (c *Container) SetHistory(history History) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.History = history
}

// SetLastHold notes that a hold was carried out.
func (c *Container) SetLastHold(hold string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.LastHold = hold
}

// OwnMaxAge returns the age limit of the pod's annotation, or zero. The administrator's may change, and then applies to the archive too.
func (c *Container) OwnMaxAge(s *Settings) time.Duration {
	if maxAge := c.State().Limits.MaxAge; maxAge != s.For(c.Owner.Pod.Namespace).MaxAge {
		return maxAge
	}
	return 0
}

// KubeletKeeps returns what the kubelet would have kept of this container's log.
func (c *Container) KubeletKeeps() retention.KubeletHistory {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.kubelet.history(c.state.Limits)
}

func (c *Container) setPolicy(p policy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.state
	s.Asked, s.AskedAt = p.limits, p.askedAt
	if p.askedAt.After(c.noLineBefore) {
		p.limits = p.limits.Keeping(cmp.Or(s.Limits, p.node), p.node)
	}
	c.setLimits(p.limits)
	s.LimitsUnknown, s.AwaitsPod, s.StorageBound, s.Hold = p.unknown, p.awaitsPod, p.storageBound, p.hold
	s.Flood.rate, s.Flood.after = float64(p.loudRate), p.loudAfter
}

// LowerLimits puts the asked limits in force, and reports whether they are still those of that time. The run has no line from before it.
func (c *Container) LowerLimits(askedAt time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.state.AskedAt.Equal(askedAt) {
		return false
	}
	c.noLineBefore = askedAt
	c.setLimits(c.state.Asked)
	return true
}

// setLimits needs the lock.
func (c *Container) setLimits(next limits.Limits) {
	if next.MaxSize != c.state.Limits.MaxSize {
		c.kubelet = kubeletModel{}
	}
	c.state.Limits = next
}

func (c *Container) setSuperseded() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.Superseded = true
}

func (c *Container) setGone() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.enter(Gone)
}
