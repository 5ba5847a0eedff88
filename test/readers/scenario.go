package readers

import (
	"os"
	"time"
)

// Scenario is what befalls a reader while its container writes.
type Scenario string

// The scenarios.
const (
	Healthy Scenario = "healthy"
	// Pauses freezes the reader twice for 8 s.
	Pauses Scenario = "pauses"
	// PauseAfterRotation freezes it for 8 s, from the moment at which the live file is replaced.
	PauseAfterRotation Scenario = "after-rotation"
	// Outage freezes it for 40 s.
	Outage Scenario = "outage"
	// Restart ends it, and starts it again 25 s later.
	Restart Scenario = "restart"
)

// Scenarios lists them all.
var Scenarios = []Scenario{Healthy, Pauses, PauseAfterRotation, Outage, Restart}

// Away is the longest time for which the reader reads nothing.
func (s Scenario) Away() time.Duration {
	switch s {
	case Pauses, PauseAfterRotation:
		return 8 * time.Second
	case Outage:
		return 40 * time.Second
	case Restart:
		return 25 * time.Second
	}
	return 0
}

// Play puts the reader through a scenario, and returns when it runs again.
func (r *Reader) Play(s Scenario) {
	r.t.Helper()
	switch s {
	case Pauses:
		r.PauseFor(s.Away())
		time.Sleep(5 * time.Second)
		r.PauseFor(s.Away())
	case PauseAfterRotation:
		r.AwaitRotation()
		r.PauseFor(s.Away())
	case Outage:
		r.PauseFor(s.Away())
	case Restart:
		r.Restart(s.Away())
	}
}

// PauseFor freezes the reader for that long.
func (r *Reader) PauseFor(span time.Duration) {
	r.Pause()
	time.Sleep(span)
	r.Resume()
}

// AwaitRotation returns within 2 ms of the live file's leaving its path.
func (r *Reader) AwaitRotation() {
	r.t.Helper()
	var first os.FileInfo
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		info, err := os.Stat(r.live)
		if first == nil {
			first = info
		} else if err != nil || !os.SameFile(first, info) {
			return
		}
	}
	r.t.Fatalf("%s was not rotated in two minutes", r.live)
}
