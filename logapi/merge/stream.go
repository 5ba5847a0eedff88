package merge

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/sweepd/sweepd/internal/pause"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/record"
)

const retryPause = time.Second

// errCaughtUp means that a followed stream has given all its old lines.
var errCaughtUp = errors.New("caught up")

// stream is the lines of one target. It belongs to one goroutine at a time.
type stream struct {
	target
	source  logapi.Source
	request logapi.Request
	emit    func(record.Line)
	report  *report

	// line is the line that next has read. Before the first, its time is the earliest that a line can have.
	line record.Line
	// opened is nil until prefetch, and closed once body or openErr is set.
	opened  chan struct{}
	openErr error
	body    io.ReadCloser
	frames  *logapi.Decoder

	position position
	// advanced is set if this connection has brought a line.
	advanced bool
	caughtUp bool
	count    int
}

// prefetch starts to connect. slots bounds how many streams do so at once.
func (s *stream) prefetch(ctx context.Context, slots chan struct{}) {
	if s.opened != nil {
		return
	}
	s.opened = make(chan struct{})
	go func() {
		defer close(s.opened)
		slots <- struct{}{}
		defer func() { <-slots }()
		s.openErr = s.connect(ctx)
	}()
}

func (s *stream) connect(ctx context.Context) (err error) {
	if s.body, err = s.source.Read(ctx, s.request); err == nil {
		s.frames, s.advanced = logapi.NewDecoder(s.body), false
	}
	return err
}

func (s *stream) close() {
	if s.opened != nil {
		<-s.opened
	}
	if s.body != nil {
		_ = s.body.Close()
	}
	s.body, s.frames = nil, nil
}

// next reads a line. It calls beforeWait if that may take a while. It returns io.EOF at the end.
func (s *stream) next(ctx context.Context, beforeWait func()) error {
	if s.count == 0 {
		beforeWait()
		if <-s.opened; s.openErr != nil {
			return s.openErr
		}
	}
	for {
		if !s.frames.Ready() {
			beforeWait()
		}
		frame, err := s.frames.Next()
		switch {
		case errors.Is(err, io.EOF):
			return io.EOF
		case err != nil:
			if err := s.reconnect(ctx, err); err != nil {
				return err
			}
		case frame.Kind == logapi.KindLine:
			if s.line = frame.Line(); s.position.admit(s.line) {
				s.advanced = true
				s.count++
				return nil
			}
		case frame.Kind == logapi.KindGap:
			s.report.fault("%s: %s", s, frame.Body)
		case frame.Kind == logapi.KindNote:
			s.report.note("%s: %s", s, frame.Body)
		case frame.Kind == logapi.KindCaughtUp && !s.caughtUp:
			var now time.Time
			_ = json.Unmarshal(frame.Body, &now) // Without it, a reconnection starts as the first did.
			s.position.startNoLaterThan(now)
			s.caughtUp = true
			return errCaughtUp
		}
	}
}

// reconnect goes on from the last line, after the connection broke. Only a follow keeps trying.
func (s *stream) reconnect(ctx context.Context, cause error) error {
	s.close()
	if ctx.Err() != nil || !s.advanced && !s.caughtUp {
		return cause
	}
	if since, known := s.position.resume(); known {
		s.request.Tail = -1
		if since.After(s.request.Since) {
			s.request.Since = since
		}
	}
	for said := false; ; said = true {
		if s.caughtUp && !pause.For(ctx, retryPause) {
			return ctx.Err()
		}
		err := s.connect(ctx)
		if err == nil || !s.caughtUp || !isTemporary(err) || ctx.Err() != nil {
			return err
		}
		if !said {
			s.report.note("%s: %v; trying again", s, err)
		}
	}
}

// isTemporary reports whether asking again may help.
func isTemporary(err error) bool {
	code := logapi.CodeOf(err)
	return code == 0 || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
}

// isDenial reports whether the caller has no right to the logs, or no longer.
func isDenial(err error) bool {
	code := logapi.CodeOf(err)
	return code == http.StatusForbidden || code == http.StatusUnauthorized
}
