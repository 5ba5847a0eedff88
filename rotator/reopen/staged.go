package reopen

import (
	"errors"
	"slices"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// settle publishes each staged file that holds lines of its own, and removes the others but for a guard.
func (a *attempt) settle() error {
	c := a.container
	staged, failures := a.dir.Staged(c.Live)
	live, liveErr := a.dir.Stat(c.Live)
	running := c.State().Runtime != cri.Exited
	for _, file := range staged {
		var err error
		switch {
		case liveErr != nil || file.Inode != live.Inode:
			err = a.publishOrRemove(file.Name)
		case running && a.memory.guardUntil.IsZero():
			a.guard() // An agent died here, and its request may be on its way.
		case !running || !a.isGuarded() && a.memory.begun == nil:
			err = a.dir.Remove(file.Name)
		}
		failures = errors.Join(failures, logdir.IgnoreGone(err))
	}

	if !running || !a.isGuarded() && a.memory.begun == nil {
		a.memory.guardUntil = time.Time{}
	} else if liveErr == nil && a.isGuarded() {
		_, err := a.linkLive()
		failures = errors.Join(failures, logdir.IgnoreGone(err))
	}
	return failures
}

func (a *attempt) publishOrRemove(name string) error {
	// Its size counts only from when it was seen not to be the live file.
	file, err := a.dir.Stat(name)
	if err != nil {
		return err
	}
	run, err := a.dir.Run(a.container.Live)
	if err != nil {
		return err
	}
	if file.Size == 0 || a.isCopied(file, run) {
		return a.dir.Remove(name)
	}
	return a.dir.Publish(name)
}

// isCopied reports whether the same file was rotated under another name too.
func (a *attempt) isCopied(staged logdir.File, run logdir.Run) bool {
	return slices.ContainsFunc(run.Rotated, func(segment logdir.Segment) bool {
		if segment.Plain != nil {
			return segment.Plain.Inode == staged.Inode && segment.Plain.Name != staged.Name
		}
		return a.dir.Start(*segment.Gzip).Equal(a.dir.Start(staged))
	})
}
