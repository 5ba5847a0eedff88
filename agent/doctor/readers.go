package doctor

import (
	"time"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/readers"
)

// stalledAfter is longer than the five minutes for which Filebeat keeps a finished file open.
const stalledAfter = 6 * time.Minute

const trackingRemedy = "Set agent.trackReaders: true in the chart. The agent needs hostPID, the capabilities SYS_PTRACE and DAC_READ_SEARCH, " +
	"and the AppArmor profile Unconfined. The node needs Linux 5.6 or later, and the sysctl kernel.yama.ptrace_scope below 3"

// checkTracking tries whether this process can find readers and their offsets, as the agent does.
func checkTracking(settings config.Agent, running int) Finding {
	const consequence = "each log that is being read is left to the kubelet's pace, and may pass its limit. No collector is caught up"
	if !settings.TrackReaders {
		return ok("trackReaders is off, so " + consequence)
	}
	if err := readers.Blindness(running > 0); err != nil {
		return warning("Readers cannot be tracked: "+err.Error()+". So "+consequence, trackingRemedy)
	}
	return ok("The agent can see which processes read the logs")
}

func checkStalledReaders(logs logdir.Root, containers []logdir.Container, now time.Time) Finding {
	var stalled []string
	for _, container := range containers {
		stalled = append(stalled, heldByReaders(logs, container, now.Add(-stalledAfter))...)
	}
	if len(stalled) == 0 {
		return ok("No reader holds an old file open")
	}
	return warning("A reader has stalled or is far behind. It still has these open, long after their rotation: "+clip.List(stalled),
		"Find it with `sweepd status`, or with `fuser FILE` on the node, and mend or restart it. Dropping a file frees no space while it is open")
}

// heldByReaders returns the plain files that were rotated before that time, and that a reader has open.
func heldByReaders(logs logdir.Root, container logdir.Container, before time.Time) (held []string) {
	dir, err := logs.Open(container.Dir())
	if err != nil {
		return nil // The check of permissions tells of a failure.
	}
	defer dir.Close()
	runs, _ := dir.Runs()
	for _, run := range runs {
		for _, segment := range run.Rotated {
			if segment.Plain == nil || segment.Plain.Changed.After(before) {
				continue
			}
			if holders, err := dir.Holders(segment.Plain.Name); err == nil && holders == logdir.Readers {
				held = append(held, dir.Path(segment.Plain.Name))
			}
		}
	}
	return held
}
