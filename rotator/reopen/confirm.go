package reopen

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

// newFileWait is generous, since a runtime opens its new file before it answers.
const newFileWait = time.Second

var errIgnored = errors.New("the runtime said yes to the reopen, but opened no new file, as CRI-O before 1.34 does for Kata containers")

func (a *attempt) askAndConfirm(ctx context.Context) error {
	if err := a.ask(ctx); err != nil {
		return err
	}
	return a.confirmReopen()
}

// confirmReopen checks that a reopen which the runtime has accepted took place. If not, the next call is postponed.
func (a *attempt) confirmReopen() error {
	for start := time.Now(); !a.hasNewFile(); time.Sleep(retryPoll) {
		if time.Since(start) > newFileWait {
			a.memory.unanswered.addIgnored()
			return errIgnored
		}
	}
	return nil
}

// hasNewFile is true when in doubt, since the old file is then left under its rotated name.
func (a *attempt) hasNewFile() bool {
	live, err := a.dir.Stat(a.container.Live)
	if err != nil || live.Size > 0 || !a.appends() {
		return !errors.Is(err, fs.ErrNotExist)
	}
	// The empty file may be the one that the agent swapped in.
	holders, err := a.dir.Holders(a.container.Live)
	return err != nil || holders == logdir.Writers
}
