// Package rotator owns the logs of a node's containers: when to rotate them,
// how, and what to compress, keep and drop.
//
// A monitor checks the live files and queues a container shortly before its file reaches the limit, unless
// a reader lags. Workers move the file and have the runtime reopen it. Other workers prune and compress,
// so that neither delays a rotation. After a crash, the files' names tell how to go on.
package rotator

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

// ErrNeedsRestart is Reconfigure's answer to another Runtime or PodLogsDir, and to turning ObserveOnly on,
// which must wait for the work under way. Those need a new Rotator.
var ErrNeedsRestart = errors.New("rotator: these options need a new Rotator")

// Rotator keeps the logs in one directory within their limits. Only one may
// work on a directory at a time.
type Rotator struct {
	parts   *parts
	metrics *Metrics
	options atomic.Pointer[Options]
	// reconfiguring keeps two changes of settings apart.
	reconfiguring sync.Mutex
}

// New checks the options. The caller must then call Run, once.
func New(options Options) (*Rotator, error) {
	return newRotator(options, logdir.Root{Path: options.PodLogsDir})
}

func newRotator(options Options, logs logdir.Root) (*Rotator, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	r := &Rotator{metrics: cmp.Or(options.Metrics, NewMetrics(nil))}
	r.parts = newParts(options.Runtime, logs, options.QueueMetrics, telemetry.Reporter{
		Metrics: r.metrics.counters,
		Log:     cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		Notify:  r.notify,
	})
	r.apply(options)
	return r, nil
}

// Reconfigure applies new options without a pause in the work. Log, Metrics and QueueMetrics stay as they were.
func (r *Rotator) Reconfigure(options Options) error {
	if err := options.validate(); err != nil {
		return err
	}
	old := r.options.Load()
	if options.Runtime != old.Runtime || options.PodLogsDir != old.PodLogsDir || options.ObserveOnly && !old.ObserveOnly {
		return ErrNeedsRestart
	}
	r.apply(options)
	r.parts.monitor.Resync()
	return nil
}

func (r *Rotator) apply(options Options) {
	r.reconfiguring.Lock()
	defer r.reconfiguring.Unlock()
	p := r.parts
	var store *archive.Store
	if old := p.settings.Load(); old != nil {
		store = old.Archive
	}
	next := options.settings(p.logs, store)
	r.options.Store(&options)
	p.settings.Store(next)
	if next.Archive != store {
		p.ledger.ClearArchived()
	}

	p.reopener.SetWorkers(options.Workers)
	p.pruner.SetWorkers(options.Workers)
	// Compression keeps a thread busy, and leaves half of them to the monitor and the rotations.
	p.compressors.SetWorkers(min(options.Workers, runtime.GOMAXPROCS(0)/2))
	p.tracker.ApplySettings()
	p.archiver.Rescan()
	p.budget.Check()
}

func (r *Rotator) notify(pod cri.Pod, reason telemetry.Reason, message string) {
	if notify := r.options.Load().Notify; notify != nil {
		notify(Notice{Pod: pod, Reason: string(reason), Message: message, Normal: reason.IsNormal(), Recurs: reason.Recurs()})
	}
}

// SetPods gives the rotator the node's pods as the API server has them, and must not be followed by a change to the map.
// Their annotations take the place of their sandboxes'. A pod that is missing keeps what it last had.
func (r *Rotator) SetPods(pods map[cri.Pod]PodLimits) { r.parts.tracker.SetPods(pods) }

// Run works until ctx ends, and returns once the rotations under way are finished.
// It waits out every failure, an absent runtime included.
func (r *Rotator) Run(ctx context.Context) error {
	r.metrics.current.Store(r)
	defer r.metrics.current.CompareAndSwap(r, nil)
	r.parts.run(ctx)
	return nil
}

// Archive links all the logs in a container's directory, given as
// NAMESPACE_POD_UID/CONTAINER, into the archive, if that is on. Call it before
// removing them, and keep them if it fails.
func (r *Rotator) Archive(containerDir string) error { return r.parts.archiver.LinkAll(containerDir) }
