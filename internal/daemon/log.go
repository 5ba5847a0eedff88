package daemon

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

const repeatInterval = time.Minute

// LogSink is a log whose format and verbosity can change while it is in use. It keeps a repeating error to one line a minute.
type LogSink struct {
	out   io.Writer
	level slog.LevelVar

	mu      sync.Mutex
	handler slog.Handler
	repeats map[string]*repeat
	sweptAt time.Time
}

type repeat struct {
	loggedAt time.Time
	skipped  int
}

// NewLogSink returns a sink that writes text to out.
func NewLogSink(out io.Writer) *LogSink {
	sink := &LogSink{out: out, repeats: map[string]*repeat{}}
	sink.Configure("text", 0)
	return sink
}

// Configure sets the format, text or json, and the verbosity. 1 adds debug
// lines, and from 5 on client-go's show too.
func (s *LogSink) Configure(format string, verbosity int) {
	s.level.Set(slog.LevelInfo)
	if verbosity > 0 {
		s.level.Set(min(slog.LevelDebug, slog.Level(-verbosity)))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if format == "json" {
		s.handler = slog.NewJSONHandler(s.out, nil)
	} else {
		s.handler = slog.NewTextHandler(s.out, nil)
	}
}

// Logger returns a logger that writes to the sink.
func (s *LogSink) Logger() *slog.Logger { return slog.New(logHandler{sink: s}) }

// LibraryLogger is Logger for klog, whose V(1) to V(4) would otherwise pass as debug lines.
func (s *LogSink) LibraryLogger() *slog.Logger { return slog.New(logHandler{sink: s, library: true}) }

func (s *LogSink) write(ctx context.Context, record slog.Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if record.Level >= slog.LevelWarn {
		key := identity(record)
		last := s.repeats[key]
		if last != nil && record.Time.Sub(last.loggedAt) < repeatInterval {
			last.skipped++
			return nil
		}
		if last != nil && last.skipped > 0 {
			record.AddAttrs(slog.Int("repeats", last.skipped))
		}
		s.repeats[key] = &repeat{loggedAt: record.Time}
		s.forgetOld(record.Time)
	}
	return s.handler.Handle(ctx, record)
}

func (s *LogSink) forgetOld(now time.Time) {
	if now.Sub(s.sweptAt) > repeatInterval {
		s.sweptAt = now
		maps.DeleteFunc(s.repeats, func(_ string, r *repeat) bool { return now.Sub(r.loggedAt) > 2*repeatInterval })
	}
}

// identity counts an error by its root cause, as the wrapping names a new file each time.
func identity(record slog.Record) string {
	var key strings.Builder
	key.WriteString(record.Message)
	record.Attrs(func(attr slog.Attr) bool {
		key.WriteByte(0)
		if err, isError := attr.Value.Any().(error); isError {
			key.WriteString(strings.Join(rootCauses(err), "\n"))
		} else {
			key.WriteString(attr.String())
		}
		return true
	})
	return key.String()
}

// rootCauses names each cause once, however many files it has struck.
func rootCauses(err error) []string {
	if inner := errors.Unwrap(err); inner != nil {
		return rootCauses(inner)
	}
	joined, isJoined := err.(interface{ Unwrap() []error })
	if !isJoined {
		return []string{err.Error()}
	}
	var causes []string
	for _, inner := range joined.Unwrap() {
		causes = append(causes, rootCauses(inner)...)
	}
	slices.Sort(causes)
	return slices.Compact(causes)
}

// logHandler keeps its attributes itself, so that they survive a change of format.
type logHandler struct {
	sink    *LogSink
	library bool
	prefix  string
	attrs   []slog.Attr
}

func (h logHandler) Enabled(_ context.Context, level slog.Level) bool {
	floor := h.sink.level.Level()
	if h.library && floor >= slog.LevelDebug {
		floor = slog.LevelInfo
	}
	return level >= floor
}

func (h logHandler) Handle(ctx context.Context, record slog.Record) error {
	full := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	full.AddAttrs(h.attrs...)
	record.Attrs(func(attr slog.Attr) bool {
		full.AddAttrs(slog.Attr{Key: h.prefix + attr.Key, Value: attr.Value})
		return true
	})
	return h.sink.write(ctx, full)
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Clone(h.attrs)
	for _, attr := range attrs {
		h.attrs = append(h.attrs, slog.Attr{Key: h.prefix + attr.Key, Value: attr.Value})
	}
	return h
}

func (h logHandler) WithGroup(name string) slog.Handler {
	h.prefix += name + "."
	return h
}
