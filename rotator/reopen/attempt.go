package reopen

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	reopenTimeout = 4 * time.Second
	startPoll     = 5 * time.Millisecond
	retryPoll     = 20 * time.Millisecond
)

// memory is what one attempt leaves for the next.
type memory struct {
	// begun is set from a rotation's first change until the runtime has moved on.
	begun *rotation
	// absentSince is when the live file was first found absent.
	absentSince time.Time
	// replaces is true once the container's log writer was seen to rename its new file over the live name.
	replaces bool
	// cannotSwap is true if the filesystem has no RENAME_EXCHANGE, or the agent may not make the runtime's kind of file.
	cannotSwap  bool
	roomBackoff roomBackoff

	unanswered unanswered
	// guardUntil is set while a reopen may still come that nobody waits for.
	guardUntil time.Time
}

// rotation is one that has begun.
type rotation struct {
	old logdir.File
	// name is the old file's new name.
	name    string
	gapless bool
	trigger telemetry.Trigger
}

// attempt is one try at a rotation, or at mending one.
type attempt struct {
	config    Config
	container *tracker.Container
	memory    *memory
	state     tracker.State
	dir       *logdir.Dir
}

// appends is true for a runtime that uses a file which is already at the live name. Any other may destroy it.
func (a *attempt) appends() bool { return a.config.Runtime.RuntimeName() == "containerd" }

func (a *attempt) run(ctx context.Context) outcome {
	c := a.container
	if a.state = c.State(); a.state.Phase == tracker.Gone {
		return outcome{}
	}
	var live logdir.File
	var err error
	if a.dir, err = a.config.Logs.Open(c.Dir); err == nil {
		defer a.dir.Close()
		live, err = a.dir.Stat(c.Live)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return a.mendAbsence(ctx)
	case errors.Is(err, logdir.ErrNotRegular), err != nil && a.state.Runtime == cri.Exited:
		a.memory.begun = nil
		return outcome{}
	case err != nil:
		return outcome{err: err}
	}
	a.memory.absentSince = time.Time{}

	if begun := a.memory.begun; begun != nil && live.Inode != begun.old.Inode && (live.Size > 0 || !a.swapped()) {
		a.finish() // The runtime did it after all, or on restarting.
		return outcome{err: a.settle()}
	}
	if err := a.settle(); err != nil {
		return outcome{err: err}
	}
	if live.Size == 0 && a.appends() {
		return a.mendSwap(ctx, live)
	}
	// The kubelet may have been quicker than the queue.
	if a.state.Trigger == telemetry.TriggerNone || live.Inode != a.state.Live.Inode || live.Size == 0 {
		return outcome{}
	}
	return a.rotate(ctx, live)
}

func (a *attempt) rotate(ctx context.Context, live logdir.File) outcome {
	// Files are moved only if the reopen is likely to follow.
	if a.state.Runtime != cri.Running || a.config.Runtime.Unreachable(0) != nil {
		state, err := a.config.Runtime.Refresh(ctx, a.container)
		if state == cri.Created {
			return outcome{retryIn: startPoll}
		}
		if state != cri.Running {
			return outcome{err: err}
		}
	}
	if wait := a.memory.unanswered.wait(live); wait > 0 {
		return outcome{retryIn: wait}
	}
	a.config.BeforeRotation(a.container)
	if a.state.Reading.AwaitsRead {
		a.awaitLull(live)
	}
	err := a.withRoom(func() error { return a.rotateInSafestOrder(ctx, live) })
	if err == nil || errors.Is(err, cri.ErrNoAnswer) {
		return outcome{err: err}
	}
	if state, refreshErr := a.config.Runtime.Refresh(ctx, a.container); refreshErr == nil && state != cri.Running {
		return outcome{} // It has just exited, which is no failure.
	}
	return outcome{err: err}
}

func (a *attempt) rotateInSafestOrder(ctx context.Context, live logdir.File) error {
	// `kubectl logs -f` leaves the old file when a new one appears. After a swap, it would miss what is written until the reopen.
	if a.appends() && !a.memory.cannotSwap && !a.state.Reading.OnlyViewers {
		if err := a.swapAndReopen(ctx, live); !a.memory.cannotSwap {
			return err
		}
	}
	if !a.appends() {
		if err := a.dir.ProveRoom(a.roomNeeded()); err != nil {
			return err
		}
	}
	if a.memory.replaces {
		return a.linkAndReopen(ctx, live)
	}
	return a.renameAndReopen(ctx, live)
}

// awaitLull waits briefly for the end of a burst of writes. Some readers leave the old file as soon as
// a new one has its name, and miss what the runtime writes until it has reopened.
func (a *attempt) awaitLull(last logdir.File) {
	const step, longest = 500 * time.Microsecond, 12 * time.Millisecond
	grew := false
	for start := time.Now(); time.Since(start) < longest; {
		time.Sleep(step)
		file, err := a.dir.Stat(a.container.Live)
		if err != nil || grew && file.Size == last.Size {
			return
		}
		grew, last = file.Size != last.Size, file
	}
}

func (a *attempt) begin(old logdir.File, name string, gapless bool) {
	a.memory.begun = &rotation{old: old, name: name, gapless: gapless, trigger: a.state.Trigger}
}

// finish accounts for a rotation, if this agent began one.
func (a *attempt) finish() {
	begun := a.memory.begun
	a.memory.unanswered = unanswered{}
	if begun == nil {
		return
	}
	a.memory.begun, a.memory.roomBackoff = nil, roomBackoff{}
	if file, err := a.dir.Stat(begun.name); err == nil && file.Inode == begun.old.Inode {
		begun.old = file
	}
	a.container.Rotated(begun.old, time.Now())
	a.config.Report.Rotated(begun.trigger, begun.old.Size, a.state.Limits.MaxSize)
	a.config.Report.Log.Debug("rotated", a.container.Attr(), "file", logdir.Published(begun.name), "bytes", begun.old.Size, "reason", begun.trigger)
}

// finishInTime is finish for a rotation that needed one attempt, and so tells how much margin the next one needs.
func (a *attempt) finishInTime() {
	now := time.Now()
	if took := now.Sub(a.state.QueuedAt); took < reopenTimeout {
		a.config.Times.record(took, now)
	}
	a.finish()
}

func (a *attempt) ask(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, reopenTimeout)
	defer cancel()
	return a.config.Client.ReopenLog(ctx, a.container.ID)
}
