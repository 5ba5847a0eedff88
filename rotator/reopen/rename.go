package reopen

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// absenceGrace lets whoever else moved the live file finish: the kubelet, or an
// agent that died in mid-call. On CRI-O, a second reopen empties the new file.
const absenceGrace = 200 * time.Millisecond

// renameAndReopen rotates as the kubelet does. It is safe on every runtime, but leaves the live name absent for a moment.
func (a *attempt) renameAndReopen(ctx context.Context, live logdir.File) error {
	c := a.container
	var replaced *replacementWatch
	if !a.appends() {
		replaced = watchReplacement(a.dir.Path(c.Live))
		defer replaced.close()
	}
	name, err := a.dir.Rotate(c.Live, time.Now())
	if err != nil {
		return logdir.IgnoreGone(err) // The kubelet may have been quicker.
	}
	a.begin(live, name, false)
	refusal := a.reopenIfAbsent(ctx, live)
	switch {
	case refusal == nil:
		a.memory.replaces = replaced.seen()
		a.finishInTime()
		return a.settle()
	case errors.Is(refusal, cri.ErrNoAnswer):
		// Without an answer the reopen may still come, and on CRI-O it would destroy a file put back.
		return refusal
	case errors.Is(refusal, errIgnored):
		a.guard() // In case the runtime is only slow.
	}

	err = a.dir.Rename(name, c.Live)
	if errors.Is(err, fs.ErrExist) {
		a.finish() // The kubelet saw the gap and had the log reopened.
		return nil
	}
	if logdir.IgnoreGone(err) == nil {
		a.memory.begun = nil
		if a.isGuarded() {
			return errors.Join(refusal, a.settle())
		}
		return refusal
	}
	return errors.Join(refusal, err)
}

func (a *attempt) reopenIfAbsent(ctx context.Context, old logdir.File) error {
	if _, err := a.dir.Stat(a.container.Live); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return a.askGuarded(ctx, old)
}

// mendAbsence completes a rotation that stopped half-way, whoever began it. The directory may be gone too.
func (a *attempt) mendAbsence(ctx context.Context) outcome {
	if a.memory.absentSince.IsZero() {
		a.memory.absentSince = time.Now()
	}
	if wait := absenceGrace - time.Since(a.memory.absentSince); wait > 0 {
		if a.state.Runtime == cri.Created {
			return outcome{fileless: true} // Its file comes with its start, and the monitor should not miss that.
		}
		return outcome{retryIn: min(wait, retryPoll)}
	}
	var last logdir.Segment
	if a.dir != nil {
		var err error
		if err = a.settle(); err == nil {
			last, err = a.lastPlain()
		}
		if err != nil {
			return outcome{err: err}
		}
	}
	var old logdir.File
	if last.Plain != nil {
		old = *last.Plain
	}
	if wait := a.memory.unanswered.wait(old); wait > 0 && a.state.Runtime != cri.Exited {
		return outcome{retryIn: wait}
	}

	switch state, err := a.config.Runtime.Refresh(ctx, a.container); {
	case err != nil:
		return outcome{err: err}
	case state == cri.Running && a.dir == nil:
		return outcome{err: fmt.Errorf("the log directory %s of a running container is gone", a.container.Dir)}
	case state == cri.Running:
		return outcome{err: a.reopenAgain(ctx, old)}
	case state == cri.Exited && last.Plain != nil:
		if result := a.putBack(last.Stem, a.renameBack); result != (outcome{}) {
			return result
		}
	}
	a.memory.begun = nil
	return outcome{fileless: true}
}

// renameBack does nothing if another file has the live name by now.
func (a *attempt) renameBack(stem string) error {
	if err := a.dir.Rename(stem, a.container.Live); !errors.Is(err, fs.ErrExist) {
		return logdir.IgnoreGone(err)
	}
	return nil
}

// reopenAgain renames nothing back if it fails: an earlier call may yet take effect.
func (a *attempt) reopenAgain(ctx context.Context, old logdir.File) error {
	a.guard()
	err := a.withRoom(func() error {
		if a.appends() {
			return a.reopenIfAbsent(ctx, old)
		}
		if err := a.dir.ProveRoom(a.roomNeeded()); err != nil {
			return err
		}
		return a.reopenIfAbsent(ctx, old)
	})
	if err != nil {
		return err
	}
	a.finish()
	return a.settle()
}
