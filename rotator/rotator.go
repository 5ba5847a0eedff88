// Package rotator owns the logs of a node's containers: when to rotate them,
// how, and what to compress, keep and drop.
//
// A monitor checks the live files and queues a container shortly before its file reaches the limit, unless
// that would cost a reader lines. Workers move the file and have the runtime reopen it. Other workers prune and compress,
// so that neither delays a rotation. After a crash, the files' names tell how to go on.
package rotator

import (
	"context"
	"log/slog"
	"sync"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/queue"
	"github.com/sweepd/sweepd/rotator/budget"
	"github.com/sweepd/sweepd/rotator/monitor"
	"github.com/sweepd/sweepd/rotator/prune"
	"github.com/sweepd/sweepd/rotator/readers"
	"github.com/sweepd/sweepd/rotator/reopen"
	"github.com/sweepd/sweepd/rotator/snapshot"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
	"github.com/sweepd/sweepd/rotator/upload"
)

// Shared is what outlives a Rotator.
type Shared struct {
	Log          *slog.Logger
	Metrics      *Metrics
	QueueMetrics *queue.Metrics
	// Notify tells a pod's owner something. It must not block.
	Notify func(pod cri.Pod, reason telemetry.Reason, message string)
	// Cluster is needed only while there is a bucket.
	Cluster upload.Cluster
}

// Rotator keeps the logs in one directory within their limits. Only one may
// work on a directory at a time.
type Rotator struct {
	metrics *Metrics
	node    *tracker.Node

	tracker  *tracker.Tracker
	readers  *readers.Readers
	monitor  *monitor.Monitor
	reopener *reopen.Workers
	pruner   *prune.Pruner
	budget   *budget.Budget
	floods   *snapshot.Floods
	holds    *snapshot.Holds
	uploader *upload.Uploader
}

// New returns a Rotator. The caller must call Run, once.
func New(runtime *cri.Client, settings config.Rotation, shared Shared) *Rotator {
	return newRotator(runtime, settings, shared, logdir.Root{Path: settings.PodLogsDir})
}

func newRotator(runtime *cri.Client, settings config.Rotation, shared Shared, logs logdir.Root) *Rotator {
	node := &tracker.Node{Logs: logs, Report: telemetry.Reporter{Metrics: shared.Metrics.counters, Log: shared.Log, Notify: shared.Notify}}
	node.Settings.Store(&tracker.Settings{})
	r := &Rotator{metrics: shared.Metrics, node: node}
	times := &reopen.Times{}

	// A part may call those that are made before it.
	r.tracker = tracker.New(node, runtime)
	r.readers = readers.New(node)
	r.uploader = upload.New(node, r.tracker, r.readers, shared.Cluster)
	r.floods, r.holds = snapshot.NewFloods(node), snapshot.NewHolds(node)
	r.pruner = prune.New(node, r.floods, shared.QueueMetrics)
	r.budget = budget.New(node, runtime, r.pruner, r.floods)
	r.reopener = reopen.New(reopen.Config{
		BeforeRotation: r.readers.BeforeRotation,
		Node:           node, Client: runtime, Runtime: r.tracker, Budget: r.budget, Times: times, QueueMetrics: shared.QueueMetrics,
	})
	r.monitor = monitor.New(monitor.Config{
		Node: node, Tracker: r.tracker, Readers: r.readers, Reopener: r.reopener, Times: times, Budget: r.budget, Floods: r.floods,
	})
	r.apply(settings)
	return r
}

// Reconfigure applies new settings without a pause in the work. Its calls must not overlap.
// Another PodLogsDir needs a new Rotator, and so does turning ObserveOnly on, which must wait for the work under way.
func (r *Rotator) Reconfigure(settings config.Rotation) {
	r.apply(settings)
	r.monitor.Resync()
}

func (r *Rotator) apply(settings config.Rotation) {
	old, next := r.node.Settings.Load(), &tracker.Settings{Rotation: settings}
	if settings.HasArchive() {
		next.Archive = archive.At(settings.ArchiveDir)
		next.Archive.Root.Before = r.node.Logs.Before
		// A directory has one Store, whose lock orders the changes to it.
		if old.Archive != nil && old.Archive.Root.Path == next.Archive.Root.Path {
			next.Archive = old.Archive
		}
	}
	r.node.Settings.Store(next)
	r.reopener.SetWorkers(settings.Workers)
	r.pruner.ApplySettings(old)
	r.tracker.ApplySettings()
	r.uploader.ApplySettings()
	r.node.CheckBudget()
}

// SetPods gives the rotator the node's pods as the API server has them, and must not be followed by a change to the map.
// Their annotations take the place of their sandboxes'. A pod that is missing keeps what it last had.
func (r *Rotator) SetPods(pods map[cri.Pod]limits.Pod) { r.tracker.SetPods(pods) }

// PodChanged is for a pod whose record has changed.
func (r *Rotator) PodChanged(pod cri.Pod) { r.uploader.PodChanged(pod) }

// NodeLeaving flushes to the bucket now, and often for a while.
func (r *Rotator) NodeLeaving() { r.uploader.NodeLeaving() }

// Run works until ctx ends, and returns once the last lines are uploaded and the rotations under way are finished.
// It waits out every failure, an absent runtime included.
func (r *Rotator) Run(ctx context.Context) {
	r.metrics.current.Store(r)
	defer r.metrics.current.CompareAndSwap(r, nil)
	defer r.readers.Close()
	defer r.floods.Close()
	work, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for _, run := range []func(context.Context){r.tracker.Run, r.readers.Run, r.monitor.Run, r.reopener.Run, r.pruner.Run, r.budget.Run, r.floods.Run, r.holds.Run} {
		running.Go(func() { run(work) })
	}
	r.uploader.Run(ctx) // Rotation goes on during its last flush.
	stop()
	running.Wait()
}

// Archive links all the logs in a container's directory, given as
// NAMESPACE_POD_UID/CONTAINER, into the archive, if that is on. Call it before
// removing them, and keep them if it fails.
func (r *Rotator) Archive(containerDir string) error { return r.pruner.LinkAll(containerDir) }
