package readers

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const noticeInterval = time.Minute

// Announcer tells a pod's owner of a lagging reader, and what would keep it from missing lines.
type Announcer struct {
	report telemetry.Reporter
	last   tracker.Local[lastNotices]
}

// lastNotices are Unix times.
type lastNotices struct{ held, unread atomic.Int64 }

// NewAnnouncer returns an Announcer.
func NewAnnouncer(report telemetry.Reporter) *Announcer { return &Announcer{report: report} }

// Held announces that a file grows past its limit for a reader's sake.
func (a *Announcer) Held(c *tracker.Container) {
	a.announce(c, &a.last.Of(c).held, "lags, so the file grows past its limit")
}

// Unread counts and announces a file that a reader did not get to read.
func (a *Announcer) Unread(c *tracker.Container) {
	a.report.UnreadRotations.Inc()
	a.announce(c, &a.last.Of(c).unread, "had not read a file when it had to go, and may have missed lines")
}

func (a *Announcer) announce(c *tracker.Container, last *atomic.Int64, what string) {
	now := time.Now()
	if now.Sub(time.Unix(last.Load(), 0)) < noticeInterval {
		return
	}
	last.Store(now.Unix())
	state := c.State()
	message := fmt.Sprintf("a reader of container %s's log %s. The container writes %s/s, and its total is %s. "+
		"To outlast a longer lag, raise containerLogMaxTotalSize, and the kubelet's containerLogMaxSize to match",
		c.Owner.Name, what, units.Size(state.Live.Rate(now)).Rounded(), units.Size(state.Limits.Total()).Rounded())
	a.report.Log.Warn("a log's reader "+what, c.Attr())
	a.report.Notify(c.Owner.Pod, telemetry.ReaderLagging, message)
}
