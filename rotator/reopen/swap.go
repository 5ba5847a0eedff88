package reopen

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// swapAndReopen rotates on containerd. An empty file takes the live name in the step
// in which the old one loses it, so a reader that looks for the new file always finds it.
func (a *attempt) swapAndReopen(ctx context.Context, live logdir.File) error {
	staged, err := a.dir.NextStaged(a.container.Live, time.Now())
	if err != nil {
		return err
	}
	if err := a.dir.CreateLike(staged, a.container.Live); err != nil {
		a.memory.cannotSwap = errors.Is(err, syscall.EPERM)
		return logdir.IgnoreGone(err)
	}
	if err := a.dir.Exchange(staged, a.container.Live); err != nil {
		a.memory.cannotSwap = errors.Is(err, syscall.EINVAL)
		return errors.Join(logdir.IgnoreGone(err), logdir.IgnoreGone(a.dir.Remove(staged)))
	}
	a.begin(live, logdir.Published(staged), true)
	if err := a.dir.Publish(staged); err != nil {
		return err
	}

	refusal := a.askAndConfirm(ctx)
	switch {
	case refusal == nil:
		a.finishInTime()
		return nil
	case errors.Is(refusal, cri.ErrNoAnswer):
		return refusal // The reopen may still come, and must find the empty file.
	}
	return errors.Join(refusal, a.swapBack(logdir.Published(staged)))
}

// swapped reports whether the live name may belong to an empty file that the runtime has not opened.
func (a *attempt) swapped() bool { return a.memory.begun.gapless && a.appends() }

// swapBack gives the live name back to a file, unless the runtime has begun to use the empty one.
func (a *attempt) swapBack(name string) error {
	if live, err := a.dir.Stat(a.container.Live); err != nil || live.Size > 0 {
		return logdir.IgnoreGone(err)
	}
	// Under a staged name, the empty file is cleared away after a crash too.
	staged := logdir.StagedName(name)
	if err := a.dir.Rename(name, staged); err != nil {
		return logdir.IgnoreGone(err)
	}
	if err := a.dir.Exchange(staged, a.container.Live); logdir.IgnoreGone(err) != nil {
		return err
	}
	a.memory.begun = nil
	return a.settle()
}

// mendSwap completes a swap that no reopen may have followed. The kubelet sees only an empty live file, and would not.
func (a *attempt) mendSwap(ctx context.Context, live logdir.File) outcome {
	last, err := a.lastPlain()
	if err != nil || last.Foreign || last.Plain == nil {
		a.finish()
		return outcome{err: err}
	}
	state := a.state.Runtime
	if state != cri.Exited {
		if state, err = a.config.Runtime.Refresh(ctx, a.container); err != nil {
			return outcome{err: err}
		}
	}
	switch {
	case state == cri.Running:
		if wait := a.memory.unanswered.wait(*last.Plain); wait > 0 {
			return outcome{retryIn: wait}
		}
		// On containerd, a reopen that is not needed does no harm.
		if err := a.askAndConfirm(ctx); err != nil {
			return outcome{err: err}
		}
		a.finish()
	case state == cri.Exited && (a.memory.begun != nil || !last.Plain.Modified.Before(live.Modified)):
		return a.putBack(last.Stem, a.swapBack)
	}
	return outcome{}
}

// putBack has move take an ended run's last lines to where `kubectl logs` looks for them.
func (a *attempt) putBack(stem string, move func(stem string) error) outcome {
	if !a.container.Compressing.TryLock() {
		return outcome{retryIn: retryPoll}
	}
	defer a.container.Compressing.Unlock()
	if last, err := a.lastPlain(); err != nil || last.Stem != stem {
		return outcome{err: err} // It was compressed meanwhile.
	}
	return outcome{err: move(stem)}
}

// lastPlain returns the newest rotated file, or zero unless that is plain.
func (a *attempt) lastPlain() (logdir.Segment, error) {
	run, err := a.dir.Run(a.container.Live)
	if errors.Is(err, fs.ErrNotExist) || len(run.Rotated) == 0 {
		return logdir.Segment{}, logdir.IgnoreGone(err)
	}
	last := a.dir.Order(run.Rotated)[len(run.Rotated)-1]
	if last.Gzip != nil {
		return logdir.Segment{}, nil
	}
	return last, nil
}
