package reopen

import (
	"errors"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

// roomNeeded returns what must be free before a reopen. conmon exits if it cannot make its new file, and the
// container dies with it, so there must be room to spare for whatever the node writes until it has.
func (a *attempt) roomNeeded() logdir.Space {
	if a.appends() {
		return logdir.Space{Files: 1}
	}
	const spareBytes, spareFiles = 1 << 20, 4
	return logdir.Space{Bytes: spareBytes + int64(a.state.Live.HighRate(time.Now())), Files: spareFiles}
}

// takings are the times that other containers gave up files for a rotation that has still not succeeded. They
// come ever more seldom, since something else may take all that is freed.
type takings struct {
	pause time.Duration
	next  time.Time
}

func (t *takings) allow(now time.Time) bool {
	if now.Before(t.next) {
		return false
	}
	t.pause = max(4*t.pause, time.Second)
	t.next = now.Add(t.pause)
	return true
}

// isMerelyOld is true for a rotation that is not worth the history that would go for it.
func (a *attempt) isMerelyOld() bool {
	live, err := a.dir.Stat(a.container.Live)
	return err == nil && a.state.Trigger == telemetry.TriggerAge && live.Size < a.state.Limits.MaxSize
}

// withRoom runs a step, and once more after dropping old files if the disk was full.
func (a *attempt) withRoom(step func() error) error {
	err := step()
	if !errors.Is(err, logdir.ErrNoRoom) || a.isMerelyOld() {
		return err
	}
	short := a.dir.Shortfall(a.roomNeeded())
	short.Files = max(short.Files, 1)
	onlyOwn := !a.memory.takings.allow(time.Now())
	if roomErr := a.config.MakeRoom(a.container, short, onlyOwn); roomErr != nil || a.memory.begun != nil {
		return errors.Join(err, roomErr)
	}
	return step()
}
