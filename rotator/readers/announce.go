package readers

import (
	"fmt"
	"slices"
	"time"

	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/rotator/catchup"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

const (
	// gatherTime lets one Event tell of the files that are missed together.
	gatherTime     = 2 * time.Second
	noticeInterval = time.Minute
)

// missedLines are those that a pod's owner has yet to hear of.
type missedLines struct {
	reader       string
	reason       telemetry.MissReason
	bytes        int64
	since, until time.Time
	foundAt      time.Time
}

// announcements are the times of a log's last Events.
type announcements struct{ lagging, missed time.Time }

var missCauses = map[telemetry.MissReason]string{
	telemetry.Dropped:        "they were dropped before it could be caught up; raise containerLogMaxTotalSize",
	telemetry.OtherCollector: "another collector has them, and would get them twice from a catch-up file",
	telemetry.NoCatchUp:      "it takes no catch-up file",
	telemetry.ReaderGone:     "it has not come back",
	telemetry.LogRemoved:     "the log was removed before it could be caught up",
}

// miss counts lines that a follower will never get.
func (r *Readers) miss(l *log, f *follower, lines catchup.Range, reason telemetry.MissReason, now time.Time) {
	if !f.reader.established {
		return
	}
	r.node.Report.Missed(f.reader.name, reason, lines.Size())
	at := slices.IndexFunc(l.missed, func(m *missedLines) bool { return m.reader == f.reader.name && m.reason == reason })
	if at < 0 {
		at = len(l.missed)
		l.missed = append(l.missed, &missedLines{reader: f.reader.name, reason: reason, since: lines.Since, foundAt: now})
	}
	m := l.missed[at]
	m.bytes += lines.Size()
	if lines.Since.Before(m.since) {
		m.since = lines.Since
	}
	if lines.Until.After(m.until) {
		m.until = lines.Until
	}
}

func (r *Readers) announceMissed(l *log, now time.Time) {
	if len(l.missed) == 0 || now.Sub(l.missed[0].foundAt) < gatherTime || now.Sub(l.announced.missed) < noticeInterval {
		return
	}
	c := l.container
	for _, m := range l.missed {
		since, until := m.since.UTC().Format(time.RFC3339Nano), m.until.UTC().Format(time.RFC3339Nano)
		message := fmt.Sprintf("%s missed %s of container %s's log between %s and %s: %s. Those that are still kept: "+
			"kubectl sweepd logs -n %s %s -c %s --since-time %s --until-time %s",
			m.reader, units.Size(m.bytes).Rounded(), c.Owner.Name, since, until, missCauses[m.reason],
			c.Owner.Pod.Namespace, c.Owner.Pod.Name, c.Owner.Name, since, until)
		r.node.Report.Log.Warn("a reader has missed lines", c.Attr(), "reader", m.reader, "reason", m.reason, "bytes", m.bytes, "since", since, "until", until)
		r.node.Report.Notify(c.Owner.Pod, telemetry.ReaderMissedLines, message)
	}
	l.missed, l.announced.missed = nil, now
}

// announceLag says that a file grows past its limit for a reader's sake, once that is more than a moment.
func (r *Readers) announceLag(l *log, now time.Time) {
	c := l.container
	if now.Sub(c.State().PostponedSince) < time.Second || now.Sub(l.announced.lagging) < noticeInterval {
		return
	}
	l.announced.lagging = now
	cause := "a reader that cannot be caught up lags, or is slow to find a new file"
	if l.hidden.isKnown() {
		cause = "the agent may not inspect its readers"
	}
	r.node.Report.Log.Warn("leaving a log's rotation to the kubelet, because "+cause, c.Attr())
	r.node.Report.Notify(c.Owner.Pod, telemetry.ReaderLagging,
		fmt.Sprintf("container %s's log grows past its limit until the kubelet rotates it, because %s", c.Owner.Name, cause))
}
