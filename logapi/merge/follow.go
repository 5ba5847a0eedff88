package merge

import (
	"context"
	"errors"

	"github.com/sweepd/sweepd/internal/pause"
	"github.com/sweepd/sweepd/logstore/record"
)

// maxJoined bounds the pieces of one line that are held to keep other containers' lines out of it.
const maxJoined = 4 << 20

// follow passes on a stream's lines as they come.
func (r *reader) follow(ctx context.Context, s *stream) {
	err := r.connectFollower(ctx, s)
	var joined record.Line
	for err == nil || errors.Is(err, errCaughtUp) {
		if err = s.next(ctx, r.flush); err != nil {
			continue
		}
		if len(joined.Text) > 0 && joined.Stream != s.line.Stream {
			r.emitJoined(s, &joined)
		}
		text := append(joined.Text, s.line.Text...)
		joined = s.line
		if joined.Text = text; !joined.Partial || len(text) >= maxJoined {
			r.emitJoined(s, &joined)
		}
	}
	if len(joined.Text) > 0 {
		r.emitJoined(s, &joined)
	}
	r.flush()
	r.finish(ctx, s, err)
}

func (r *reader) emitJoined(s *stream, line *record.Line) {
	r.report.mu.Lock()
	defer r.report.mu.Unlock()
	s.emit(*line)
	line.Text = line.Text[:0]
}

// connectFollower connects a stream that is new, or whose node was busy or down, and waits for that as long as it takes.
func (r *reader) connectFollower(ctx context.Context, s *stream) error {
	for s.body == nil {
		s.opened = nil
		s.prefetch(ctx, r.connecting)
		if <-s.opened; s.openErr == nil || !isTemporary(s.openErr) || ctx.Err() != nil {
			return s.openErr
		}
		r.report.fault("%s: %v; trying again", s.onNode(), s.openErr)
		pause.For(ctx, retryPause)
	}
	return nil
}
