package tracker

import (
	"testing"
	"time"

	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

var start = time.Unix(1e9, 0)

func TestAContainerIsNeverInTwoHandsAndNeverComesBack(t *testing.T) {
	c := &Container{state: State{Phase: Watched}}
	for i, step := range []struct {
		do   func() bool
		ok   bool
		want Phase
	}{
		{func() bool { c.Postpone(true, start); return true }, true, Postponed},
		{func() bool { return c.BeginRotation(telemetry.TriggerSize, start) }, true, Rotating},
		{func() bool { return c.BeginRotation(telemetry.TriggerSize, start) }, false, Rotating},
		{func() bool { return c.Force(telemetry.TriggerAge, 0) }, false, Rotating},
		{func() bool { c.Postpone(true, start); return true }, true, Rotating},
		{func() bool { c.EndRotation(Fileless, time.Time{}); return true }, true, Fileless},
		{func() bool { c.Observe(logdir.File{Inode: 1}, start); return true }, true, Watched},
		{func() bool { c.setGone(); return c.BeginRotation(telemetry.TriggerSize, start) }, false, Gone},
		{func() bool { c.EndRotation(Watched, time.Time{}); return true }, true, Gone},
	} {
		if ok := step.do(); ok != step.ok || c.State().Phase != step.want {
			t.Fatalf("step %d gave %t and phase %d, want %t and %d", i, ok, c.State().Phase, step.ok, step.want)
		}
	}
}

func TestWhatTheKubeletWouldKeep(t *testing.T) {
	l := limits.Limits{MaxSize: 10 << 20, MaxFiles: 5}
	for _, test := range []struct {
		rate        int64
		loud        bool
		least, most time.Duration
	}{
		{3 << 20, true, 50 * time.Second, 60 * time.Second},
		{400 << 10, true, 120 * time.Second, 160 * time.Second},
		{100 << 10, false, 440 * time.Second, 560 * time.Second},
	} {
		var k kubeletModel
		now := start
		for range 1205 {
			now = now.Add(time.Second)
			k.add(test.rate, l, now)
		}
		h := k.history(l)
		if kept := now.Sub(h.Since); h.Loud != test.loud || kept < test.least || kept > test.most {
			t.Errorf("at %d bytes a second it keeps %s, and loud is %t", test.rate, kept, h.Loud)
		}
	}
}
