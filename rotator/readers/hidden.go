package readers

import "time"

const (
	// passingRead is how long one read counts for a reader, unless more follow.
	passingRead = time.Second
	// slowestScan is longer than any stock collector takes to find a file.
	slowestScan = 70 * time.Second
)

// hiddenReader stands for whoever reads a log while the agent cannot see processes. Only its reads are known.
type hiddenReader struct {
	// firstRead and lastRead bound a series of reads.
	firstRead, lastRead time.Time
	// unreadSince is when the log first grew after the last read.
	unreadSince time.Time
}

func (h *hiddenReader) noteRead(now time.Time) {
	if !h.isEstablished() && now.Sub(h.lastRead) > slowestScan {
		h.firstRead = now
	}
	h.lastRead, h.unreadSince = now, time.Time{}
}

func (h *hiddenReader) noteGrowth(grew bool, now time.Time) {
	if grew && h.unreadSince.IsZero() {
		h.unreadSince = now
	}
}

// isEstablished tells one that keeps reading from one `kubectl logs`.
func (h *hiddenReader) isEstablished() bool { return h.lastRead.Sub(h.firstRead) >= passingRead }

// isKnown reports whether it may be there.
func (h *hiddenReader) isKnown() bool {
	return h.isEstablished() || time.Since(h.lastRead) < passingRead
}

// isFading reports whether time alone will make it go.
func (h *hiddenReader) isFading() bool {
	return h.isKnown() && (!h.isEstablished() || !h.unreadSince.IsZero())
}

// expire forgets it once it has left lines unread for longer than wait.
func (h *hiddenReader) expire(wait time.Duration, now time.Time) {
	if !h.unreadSince.IsZero() && now.Sub(h.unreadSince) > wait {
		*h = hiddenReader{}
	}
}
