package merge

import (
	"context"
	"errors"

	"github.com/sweepd/sweepd/logstore/record"
)

// maxJoined bounds the pieces of one line that are held to keep other containers' lines out of it.
const maxJoined = 4 << 20

// follow passes on a stream's lines as they come.
func (r *reader) follow(ctx context.Context, s *stream) {
	s.persistent = true
	var err error
	if s.body == nil {
		err = s.reconnect(ctx)
	}
	var joined record.Line
	for err == nil || errors.Is(err, errCaughtUp) {
		if err = s.next(ctx, r.flush); err != nil {
			continue
		}
		if len(joined.Text) > 0 && joined.Stream != s.line.Stream {
			r.emitJoined(s, &joined)
		}
		text := append(joined.Text, s.line.Text...)
		skipped := s.line.Skipped || len(joined.Text) > 0 && joined.Skipped
		joined = s.line
		joined.Skipped = skipped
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

func (r *reader) startFollower(ctx context.Context, s *stream) {
	r.following.Add(1)
	r.followers.Go(func() {
		defer r.following.Add(-1)
		r.follow(ctx, s)
	})
}
