package reopen

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
)

const (
	// guardTime is how long after an unanswered call the live file keeps a second name.
	guardTime = 30 * time.Second
	guardPoll = time.Millisecond
)

// silentWriterBackoff spaces the calls for a log writer that does not respond.
var silentWriterBackoff = wait.Backoff{Duration: 5 * time.Second, Factor: 2, Cap: 5 * time.Minute, Steps: math.MaxInt}

// unanswered are calls that CRI-O may yet carry out. Each costs it an inotify instance until conmon
// responds, and each that comes late replaces the live file.
type unanswered struct {
	backoff wait.Backoff
	// delay is the time from the last one to the next, or zero if there are none.
	delay time.Duration
	// at is when the last one ended, and size what the old file had then.
	at   time.Time
	size int64
	// ignored is true if the runtime accepted the last one and did nothing.
	ignored bool
}

func (u *unanswered) add(old logdir.File) {
	if u.delay == 0 {
		u.backoff = silentWriterBackoff
	}
	u.delay = u.backoff.Step()
	u.at, u.size, u.ignored = time.Now(), old.Size, false
}

func (u *unanswered) addIgnored() {
	u.add(logdir.File{})
	u.ignored = true
}

// wait returns how long to wait before looking again, or zero if another call may be made. conmon does one
// thing at a time, so one that has written since and made no new file never got the request.
func (u *unanswered) wait(old logdir.File) time.Duration {
	if u.delay == 0 {
		return 0
	}
	since := time.Since(u.at)
	alive := !u.ignored && old.Size > u.size && since > absenceGrace
	if alive || since > u.delay {
		return 0
	}
	return min(max(retryPoll, since/10), time.Second)
}

// guard has the live file keep a second name for a while, so that a late reopen only rotates it.
func (a *attempt) guard() {
	if !a.appends() {
		a.memory.guardUntil = time.Now().Add(guardTime)
	}
}

func (a *attempt) isGuarded() bool { return time.Now().Before(a.memory.guardUntil) }

// askGuarded asks for a reopen. If an earlier call may take effect meanwhile, the file that it makes is guarded at once.
func (a *attempt) askGuarded(ctx context.Context, old logdir.File) error {
	answer := make(chan error, 1)
	go func() { answer <- a.ask(ctx) }()
	var polls <-chan time.Time
	if a.isGuarded() {
		ticker := time.NewTicker(guardPoll)
		defer ticker.Stop()
		polls = ticker.C
	}
	for linked := old.Inode; ; {
		select {
		case err := <-answer:
			if err == nil {
				return a.confirmReopen()
			}
			if errors.Is(err, cri.ErrNoAnswer) && !a.appends() {
				a.noteUnanswered(old)
			}
			return err
		case <-polls:
			if live, err := a.dir.Stat(a.container.Live); err == nil && live.Inode != linked {
				linked = live.Inode
				_, _ = a.linkLive() // settle tries again, and reports it.
			}
		}
	}
}

func (a *attempt) noteUnanswered(old logdir.File) {
	if begun := a.memory.begun; begun != nil {
		if file, err := a.dir.Stat(begun.name); err == nil {
			old = file
		}
	}
	a.memory.unanswered.add(old)
	a.guard()
}

// linkLive gives the live file a staged name, unless it has one, and returns that.
func (a *attempt) linkLive() (string, error) {
	live, err := a.dir.Stat(a.container.Live)
	if err != nil {
		return "", err
	}
	staged, err := a.dir.Staged(a.container.Live)
	if err != nil {
		return "", err
	}
	if at := slices.IndexFunc(staged, func(file logdir.File) bool { return file.Inode == live.Inode }); at >= 0 {
		return staged[at].Name, nil
	}
	name, err := a.dir.NextStaged(a.container.Live, time.Now())
	if err != nil {
		return "", err
	}
	return name, a.dir.Link(a.dir, a.container.Live, name)
}
