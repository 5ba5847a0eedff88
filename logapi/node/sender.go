package node

import (
	"io"
	"time"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/record"
)

// Sender gathers frames, and writes them only when flushed, so that a slow reader never holds up a turn.
type Sender struct {
	// Frames are those yet to be sent.
	Frames []byte

	to     io.Writer
	sentAt time.Time
	// progressAt is when progress was last told, or first heard of.
	progressAt time.Time
	err        error
}

// NewSender returns a sender whose first flush sends at least a heartbeat.
func NewSender(to io.Writer) *Sender { return &Sender{to: to} }

// Add implements history.Output.
func (s *Sender) Add(line record.Line) { s.Frames = logapi.AppendLine(s.Frames, line) }

// Count implements history.Output.
func (s *Sender) Count(count filter.Count) {
	s.Frames = logapi.AppendJSON(s.Frames, logapi.KindCount, count)
}

// Progress implements history.Output. A quick search sends none.
func (s *Sender) Progress(reached time.Time) {
	const interval = 500 * time.Millisecond
	switch now := time.Now(); {
	case s.progressAt.IsZero():
		s.progressAt = now
	case now.Sub(s.progressAt) >= interval:
		s.Frames, s.progressAt = logapi.AppendJSON(s.Frames, logapi.KindProgress, reached), now
	}
}

// Warn implements history.Output.
func (s *Sender) Warn(message string) {
	s.Frames = logapi.AppendText(s.Frames, logapi.KindGap, clip.Message(message))
}

// Note implements history.Output.
func (s *Sender) Note(message string) {
	s.Frames = logapi.AppendText(s.Frames, logapi.KindNote, message)
}

// CaughtUp implements history.Output.
func (s *Sender) CaughtUp() { s.Frames = logapi.AppendJSON(s.Frames, logapi.KindCaughtUp, time.Now()) }

// Flush sends a heartbeat if there has long been nothing else. A node whose disk hangs thus falls silent.
func (s *Sender) Flush() error {
	if len(s.Frames) == 0 && time.Since(s.sentAt) >= logapi.HeartbeatInterval {
		s.Frames = logapi.AppendText(s.Frames, logapi.KindHeartbeat, "")
	}
	if len(s.Frames) > 0 && s.err == nil {
		_, s.err = s.to.Write(s.Frames)
		s.sentAt = time.Now()
	}
	s.Frames = s.Frames[:0]
	return s.err
}

// FlushIfDue lets a few lines wait a moment for more.
func (s *Sender) FlushIfDue() error {
	const enough, moment = 32 << 10, 50 * time.Millisecond
	if len(s.Frames) < enough && time.Since(s.sentAt) < moment {
		return s.err
	}
	return s.Flush()
}

// End sends the rest, and the last frame.
func (s *Sender) End() error {
	s.Frames = logapi.AppendText(s.Frames, logapi.KindEnd, "")
	return s.Flush()
}
