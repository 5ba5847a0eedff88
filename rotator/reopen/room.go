package reopen

import (
	"errors"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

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

// roomBackoff spaces the times that other containers give up files for a rotation that has still not succeeded,
// since something else may take all that is freed.
type roomBackoff struct {
	delays wait.Backoff
	next   time.Time
}

func (b *roomBackoff) allow(now time.Time) bool {
	if now.Before(b.next) {
		return false
	}
	if b.next.IsZero() {
		b.delays = wait.Backoff{Duration: time.Second, Factor: 4, Steps: math.MaxInt}
	}
	b.next = now.Add(b.delays.Step())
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
	onlyOwn := !a.memory.roomBackoff.allow(time.Now())
	if roomErr := a.config.Budget.MakeRoom(a.container, short, onlyOwn); roomErr != nil || a.memory.begun != nil {
		return errors.Join(err, roomErr)
	}
	return step()
}
