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
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/record"
)

const (
	retryPause = time.Second
	// quietTries is how often a broken stream connects before it says so, or gives up. Another replica of the log API takes over by then.
	quietTries = 5
)

// errCaughtUp means that a followed stream has given all its old lines.
var errCaughtUp = errors.New("caught up")

// errProgress means that a search has no line yet, and that the stream's time has moved on.
var errProgress = errors.New("no line yet")

// stream is the lines of one target. It belongs to one goroutine at a time.
type stream struct {
	target
	source  logapi.Source
	request logapi.Request
	emit    func(record.Line)
	// addCount is set if the request asks for counts.
	addCount func(filter.Count)
	report   *report
	// slots bounds how many streams connect at once.
	slots chan struct{}

	// line is the line that next has read. Without hasLine, its time is the earliest that the next can have.
	line    record.Line
	hasLine bool
	// opened is nil until prefetch, and closed once body or openErr is set.
	opened  chan struct{}
	openErr error
	body    io.ReadCloser
	frames  *logapi.Decoder

	position position
	long     longLines
	// neighbours chooses the context again, since a long line that its node took for a match may be none. It fills chosen.
	neighbours *filter.Neighbours
	chosen     []record.Line
	// matchedAt is the time of the last match.
	matchedAt time.Time
	// persistent is set once it is on its own, and may try to connect for as long as it takes.
	persistent bool
	// advanced is set if this connection has brought a line, and ended if it has brought its last frame.
	advanced, ended bool
	connectedAt     time.Time
	caughtUp        bool
	// count is that of the matches.
	count int
}

// prefetch starts to connect.
func (s *stream) prefetch(ctx context.Context) {
	if s.opened != nil {
		return
	}
	s.opened = make(chan struct{})
	go func() {
		defer close(s.opened)
		s.openErr = s.connect(ctx)
	}()
}

func (s *stream) connect(ctx context.Context) (err error) {
	s.slots <- struct{}{}
	defer func() { <-s.slots }()
	s.advanced, s.connectedAt = false, time.Now()
	if s.body, err = s.source.Read(ctx, s.request); err == nil {
		s.frames = logapi.NewDecoder(s.body)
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
	if s.count == 0 && !s.persistent {
		beforeWait()
		if <-s.opened; s.openErr != nil {
			return s.openErr
		}
	}
	for !s.ended && len(s.chosen) == 0 {
		if !s.frames.Ready() {
			beforeWait()
		}
		frame, err := s.frames.Next()
		switch {
		case errors.Is(err, io.EOF):
			s.ended = true
		case err != nil && (!s.advanced && !s.persistent || s.addCount != nil): // A count cannot be resumed.
			return err
		case err != nil:
			if err := s.reconnect(ctx); err != nil {
				return err
			}
		case frame.Kind == logapi.KindLine:
			if s.take(frame.Line()) {
				return nil
			}
		case frame.Kind == logapi.KindCount && s.addCount != nil:
			var count filter.Count
			if err := json.Unmarshal(frame.Body, &count); err != nil {
				return err
			}
			s.addCount(count)
		case frame.Kind == logapi.KindProgress && !s.persistent:
			var reached time.Time
			if json.Unmarshal(frame.Body, &reached) == nil {
				s.line = record.Line{Time: reached.Add(-filter.Slack)}
				return errProgress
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
	for len(s.chosen) == 0 {
		line, ok := s.long.unfinished()
		if !ok {
			return io.EOF
		}
		if s.choose(line) {
			return nil
		}
	}
	s.line, s.chosen = s.chosen[0], s.chosen[1:]
	return nil
}

// take reports whether a line is to be passed on, and then makes it the current one.
func (s *stream) take(line record.Line) (wanted bool) {
	isNew, afterGap := s.position.admit(line)
	if !isNew {
		return false
	}
	// The last match of a pattern, or the last line of a quiet container, may have aged out with no harm done.
	if afterGap && !s.request.HasPatterns() && line.Time.Before(s.connectedAt) {
		s.report.fault("%s: pruning outran the reader while the connection was down, so lines before %s may be missing", s, stamp(line.Time))
	}
	s.advanced = true
	line, isWhole := s.long.add(line)
	return isWhole && s.choose(line)
}

// choose makes a match the current line, and reports that. With context, what is to be passed on goes to chosen.
func (s *stream) choose(line record.Line) bool {
	if !line.Context {
		s.count++
		s.matchedAt = line.Time
	}
	if s.neighbours != nil {
		s.neighbours.Add(line)
		return false
	}
	if !line.Context {
		s.line = line
	}
	return !line.Context
}

// reconnect goes on from the last line, if there was one.
func (s *stream) reconnect(ctx context.Context) error {
	s.close()
	if since, known := s.position.resume(); known {
		s.request.Tail = -1
		if s.neighbours != nil && s.neighbours.Owed() > 0 {
			since = s.matchedAt.Add(-filter.Slack) // The node must see the match again, to send the rest of its neighbours.
		}
		if since.After(s.request.Since) {
			s.request.Since, s.request.Resume = since, true
		}
	}
	var err error
	for try := 1; ; try++ {
		if !s.advanced {
			pause.For(ctx, retryPause-time.Since(s.connectedAt))
		}
		if ctx.Err() != nil {
			break
		}
		failure := s.connect(ctx)
		if ctx.Err() != nil && failure != nil {
			break
		}
		if err = failure; err == nil || !isTemporary(err) || try == quietTries && !s.persistent {
			return err
		}
		if try >= quietTries || logapi.CodeOf(err) == http.StatusTooManyRequests {
			s.report.note("%s: %v; trying again", s.onNode(), err)
		}
	}
	if err != nil {
		s.report.fault("%s: %v", s.onNode(), err) // The read ends without this container's last lines.
	}
	return ctx.Err()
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
