// Package compress has the workers that compress, join and trim rotated files. They are apart
// from pruning and rotating, so that neither waits for them.
package compress

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/queue"
	"github.com/sweepd/sweepd/rotator/remove"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/settings"
	"github.com/sweepd/sweepd/rotator/survey"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	writerPoll = 20 * time.Millisecond
	readerPoll = time.Second
)

// Config is what the Workers need.
type Config struct {
	Settings     *settings.Current
	Surveyor     *survey.Surveyor
	Compressor   *Compressor
	Remover      *remove.Remover
	Report       telemetry.Reporter
	QueueMetrics *queue.Metrics
	// OnChange hears that a container's files have changed. It must lead to Add if there is more to do.
	OnChange func(*tracker.Container)
	// OnUnread hears of a file that was taken from a lagging reader.
	OnUnread func(*tracker.Container)
}

// Workers is a queue of containers that have files to compress. Each turn changes one file, so that containers take turns.
type Workers struct {
	*queue.Queue[*tracker.Container]
	config Config
	whole  tracker.Local[wholeFiles]
}

// New returns the Workers. The caller must call Run.
func New(config Config) *Workers {
	w := &Workers{config: config}
	w.Queue = queue.New(queue.Options[*tracker.Container]{
		Name: string(telemetry.Compress), Handle: w.handle, MaxRetryDelay: 10 * time.Second, Metrics: config.QueueMetrics,
		OnError: func(c *tracker.Container, err error) { config.Report.Fail(telemetry.Compress, err, c.Attr()) },
	})
	return w
}

// Forget releases what is remembered of a container that is gone.
func (w *Workers) Forget(c *tracker.Container) { w.whole.Forget(c) }

func (w *Workers) handle(ctx context.Context, c *tracker.Container) error {
	if w.config.Settings.Load().ObserveOnly {
		return nil
	}
	var changed bool
	err := w.config.Surveyor.InDir(c, func(dir *logdir.Dir) (err error) {
		changed, err = w.takeTurn(ctx, c, remove.Place{Dir: dir, Path: c.Dir, Live: c.Live})
		return err
	})
	if errors.Is(err, logdir.ErrChanged) {
		changed, err = true, nil
	}
	// One failure may be chance, and dropping cannot be undone.
	fails := err != nil && ctx.Err() == nil && w.Retries(c) > 0
	if fails != w.config.Surveyor.CompressionFails(c) || changed {
		w.config.Surveyor.SetCompressionFails(c, fails)
		w.config.OnChange(c)
	}
	return err
}

func (w *Workers) takeTurn(ctx context.Context, c *tracker.Container, place remove.Place) (changed bool, failure error) {
	run, err := w.config.Surveyor.Survey(c, place.Dir)
	if err != nil {
		return false, err
	}
	if run.Files.Unfinished {
		err := w.config.Remover.Mend(place)
		return err == nil, err
	}
	plan := retention.PlanRun(run)
	for _, task := range plan.Compress {
		changed, err = w.compress(ctx, c, place, task, run.Room())
		if changed {
			return true, failure
		}
		failure = cmp.Or(failure, err)
	}
	if plan.Trim != nil {
		changed, err = w.trim(place, *plan.Trim)
		failure = cmp.Or(failure, err)
	}
	if plan.Join != nil && !changed {
		w.whole.Of(c).keepOnly(run.Files)
		changed, err = w.join(c, place, *plan.Join)
		failure = cmp.Or(failure, err)
	}
	return changed, failure
}

func (w *Workers) compress(ctx context.Context, c *tracker.Container, place remove.Place, task retention.Compress, room int64) (bool, error) {
	holders, err := place.Dir.Holders(task.File.Name)
	var compressed logdir.File
	switch {
	case err != nil:
	case holders == logdir.Writers:
		err = logdir.ErrStillWritten
	case holders == logdir.Readers && task.WaitForReaders:
		w.AddAfter(c, readerPoll)
		return false, nil
	default:
		compressed, err = w.config.Compressor.Compress(ctx, place.Dir, task.File, room)
	}

	switch {
	case err == nil:
		w.whole.Of(c).add(compressed)
		if task.Unread {
			w.config.OnUnread(c)
		}
		return true, nil
	case errors.Is(err, logdir.ErrStillWritten):
		w.AddAfter(c, min(max(writerPoll, time.Since(task.File.Changed)/4), readerPoll))
		return false, nil
	case errors.Is(err, logdir.ErrConflict):
		w.giveUp(c, task.File.Name, err)
		return true, nil
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrExist):
		return true, nil // The kubelet or the pruner was quicker.
	}
	return false, err
}

func (w *Workers) trim(place remove.Place, trim retention.Trim) (bool, error) {
	file := *trim.Segment.Gzip
	if err := w.config.Compressor.checkSpace(place.Dir, file, file.Size-trim.Bytes); err != nil {
		return false, err
	}
	return w.config.Remover.Trim(place, trim)
}

func (w *Workers) giveUp(c *tracker.Container, stem string, err error) {
	w.config.Surveyor.MarkUnusable(c, stem)
	w.config.Report.Fail(telemetry.Compress, err, c.Attr())
}
