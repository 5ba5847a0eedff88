package kubelet

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/pause"
)

const (
	firstRetry = 250 * time.Millisecond
	// quickRetry is the longest pause while an answer may come at any moment, and slowRetry once it is unlikely to.
	quickRetry = 5 * time.Second
	slowRetry  = 2 * time.Minute
)

// Answer is what is known of the kubelet's limits. The zero value knows nothing yet.
type Answer struct {
	// Settings are the last that the kubelet gave. They are zero if it has given none.
	Settings
	// GaveUp says that limits which are zero are unlikely to be learnt soon.
	GaveUp bool
	// Problem says why some are zero.
	Problem string
}

func (a Answer) isLearnt() bool { return a.Limits != config.LogLimits{} }

// Unaskable is the answer where no request can be made.
func Unaskable(cause error) Answer { return Answer{GaveUp: true, Problem: cause.Error()} }

// Ask asks once, for a command that cannot wait.
func Ask(ctx context.Context, reader Reader) Answer {
	settings, err := reader.Settings(ctx)
	return answerOf(settings, err, err != nil && graceOf(err) < outageGrace)
}

func answerOf(settings Settings, err error, gaveUp bool) Answer {
	switch {
	case err != nil:
		return Answer{GaveUp: gaveUp, Problem: err.Error()}
	case settings.Limits.MaxSize == 0:
		return Answer{Settings: settings, GaveUp: true, Problem: "the kubelet's containerLogMaxSize is below 1Ki"}
	}
	return Answer{Settings: settings}
}

// Reader is a Client, or the kubelet's Files.
type Reader interface {
	Settings(ctx context.Context) (Settings, error)
	// awaitChange returns when the settings may have changed, or ctx has ended.
	awaitChange(ctx context.Context)
}

// Follower keeps up with the kubelet. What it has learnt outlives a Run, and so a change of settings.
type Follower struct {
	reader Reader
	log    *slog.Logger

	// failingSince has, for each grace, when such failures began.
	failingSince map[time.Duration]time.Time

	mu     sync.Mutex
	answer Answer
}

// NewFollower returns a follower that knows nothing yet.
func NewFollower(reader Reader, log *slog.Logger) *Follower {
	return &Follower{reader: reader, log: log, failingSince: map[time.Duration]time.Time{}}
}

// Answer returns what is known now.
func (f *Follower) Answer() Answer {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.answer
}

// Run asks until ctx ends, and calls changed after each change of Answer. One Run may be under way at a time.
func (f *Follower) Run(ctx context.Context, changed func()) {
	backoff := wait.Backoff{Duration: firstRetry, Factor: 2, Steps: math.MaxInt}
	for {
		asked := time.Now()
		settings, err := f.reader.Settings(ctx)
		if ctx.Err() != nil {
			return
		}
		if f.record(settings, err) {
			changed()
		}
		if err == nil {
			f.reader.awaitChange(ctx)
		}
		// A connection that ends at once counts as a failure, so that the kubelet is never asked without pause.
		if err == nil && time.Since(asked) > quickRetry {
			backoff.Duration = firstRetry
		}
		backoff.Duration = min(backoff.Duration, f.longestRetry(err))
		if !pause.For(ctx, backoff.Step()) {
			return
		}
	}
}

// longestRetry is short while the kubelet is starting, which costs the API server nothing, and during a refusal's grace.
func (f *Follower) longestRetry(err error) time.Duration {
	if err == nil {
		return slowRetry
	}
	if errors.Is(err, syscall.ECONNREFUSED) || time.Since(f.failingSince[graceOf(err)]) < refusalGrace {
		return quickRetry
	}
	return slowRetry
}

// record reports whether the answer has changed. Limits once learnt stay through a failure.
func (f *Follower) record(settings Settings, err error) bool {
	last, grace := f.Answer(), graceOf(err)
	if err == nil {
		clear(f.failingSince)
	} else if f.failingSince[grace].IsZero() {
		f.failingSince[grace] = time.Now()
		f.log.Warn("cannot learn the kubelet's log limits; trying on", "err", err)
	}
	if err != nil && last.isLearnt() {
		return false
	}
	next := answerOf(settings, err, last.GaveUp || time.Since(f.failingSince[grace]) >= grace)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answer = next
	return next != last
}
