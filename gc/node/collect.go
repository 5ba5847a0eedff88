// Package node removes what dead containers and pods leave on one node.
//
// A pass surveys the node and judges each thing on it. A thing goes once two
// passes running, and a last check just before, have all said so.
package node

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logstore/logdir"
)

const (
	// PersistentAfter is how many times in a row something must fail before it is more than a log line.
	PersistentAfter = 3
	// maxDeletesPerSecond leaves the runtime free for the kubelet and for rotation.
	maxDeletesPerSecond = 20
)

// PodSource knows the API server's pods.
type PodSource interface {
	// Pods returns nil while they are unknown.
	Pods() Pods
	// Lookup reads the pod of that name past every cache.
	Lookup(context.Context, cri.Pod) (Pods, error)
}

// Options are what a Collector needs.
type Options struct {
	Surveyor *Surveyor
	Policy   Policy
	Pods     PodSource
	DryRun   bool
	// Archive is called with a container's directory before logs go from it. An error keeps them.
	Archive func(containerDir string) error
	// Announce sends an Event on the Node, and reports whether the limits let it through.
	Announce func(reason, message string) bool
	Log      *slog.Logger
	Metrics  *Metrics
}

// Result is what a pass leaves for the report. It is never changed afterwards.
type Result struct {
	// Failed has what the pass could not remove, and InUse what its last check kept.
	Failed, InUse map[Key]bool
	// Failure is set once passes have failed for a while.
	Failure error
	// Unchanged is what the pass saw at UnchangedAt, if it found nothing to remove.
	Unchanged   Verdicts
	UnchangedAt time.Time
}

// Collector runs passes. Pass belongs to one goroutine, and any may call the other methods.
type Collector struct {
	options Options
	runtime *cri.Client
	logs    logdir.Root
	deleter *gc.Deleter
	last    atomic.Pointer[Result]

	// candidates are what the last pass would have removed.
	candidates map[Key]bool
	// failures counts the passes that failed in a row.
	failures int
	// unannounced counts, by kind, what was removed since the last Event, and unannouncedBytes what that freed.
	unannounced      map[string]int
	unannouncedBytes int64
}

// New returns a Collector.
func New(options Options) *Collector {
	c := &Collector{options: options, runtime: options.Surveyor.runtime, logs: options.Surveyor.logs, unannounced: map[string]int{}}
	c.deleter = gc.NewDeleter(gc.Options{
		DryRun: options.DryRun, MaxDeletesPerSecond: maxDeletesPerSecond, Log: options.Log, Metrics: options.Metrics.deletions,
	})
	c.last.Store(&Result{})
	return c
}

// Close drops the gauges, which nobody will keep true.
func (c *Collector) Close() { c.options.Metrics.stale.Reset() }

// Last returns the result of the last pass.
func (c *Collector) Last() Result { return *c.last.Load() }

// Pass removes what the last pass would have removed too.
func (c *Collector) Pass(ctx context.Context) {
	judged, err := c.Judge(ctx)
	if err == nil {
		c.options.Metrics.showStale(judged.Items)
	}
	result := Result{Failed: map[Key]bool{}, InUse: map[Key]bool{}}
	candidates := map[Key]bool{}
	pods := &podReader{}
	if judged.pods != nil {
		pods.read = c.options.Pods.Lookup
	}
	for _, item := range judged.Items {
		if !item.Delete || ctx.Err() != nil {
			continue
		}
		candidates[item.Key] = true
		if !c.candidates[item.Key] {
			continue
		}
		outcome, failure := c.delete(ctx, item, pods)
		result.Failed[item.Key], result.InUse[item.Key] = failure != nil, outcome == gc.Changed
		err = cmp.Or(err, failure)
	}
	if ctx.Err() != nil {
		return
	}

	c.candidates = candidates
	if err == nil && len(candidates) == 0 {
		result.Unchanged, result.UnchangedAt = judged, time.Now()
	}
	result.Failure = c.countPass(err)
	c.announce()
	c.last.Store(&result)
}

// delete judges the item again, from fresh readings, once its turn has come.
func (c *Collector) delete(ctx context.Context, item Item, pods *podReader) (gc.Outcome, error) {
	var freed int64
	outcome, err := c.deleter.Delete(ctx, gc.Deletion{
		Object:  gc.Object{Kind: item.Kind, Name: item.Name},
		Reason:  item.Reason,
		Message: "of pod " + item.Pod.Namespace + "/" + item.Pod.Name,
		Remove: func(ctx context.Context, _ metav1.DeleteOptions) error {
			known, err := pods.get(ctx, item.Pod)
			if err != nil && item.Reason == podGone {
				return fmt.Errorf("confirm that its pod is gone: %w", err)
			}
			if goes, err := c.goesNow(ctx, item, known); !goes {
				return cmp.Or(err, gc.ErrChanged)
			}
			freed, err = c.remove(ctx, item)
			return err
		},
	})
	if outcome == gc.Deleted {
		c.unannounced[item.Kind]++
		c.unannouncedBytes += freed
		c.options.Metrics.countCollected(freed)
	}
	return outcome, err
}

// countPass returns a pass's error once failures have lasted.
func (c *Collector) countPass(err error) error {
	c.options.Metrics.countPass(err)
	if err == nil {
		c.failures = 0
		return nil
	}
	c.options.Log.Error("could not collect all leftovers", "err", err)
	if c.failures++; c.failures < PersistentAfter {
		return nil
	}
	return err
}

func (c *Collector) announce() {
	if len(c.unannounced) == 0 {
		return
	}
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(c.unannounced)) {
		counts = append(counts, fmt.Sprintf("%s: %d", kind, c.unannounced[kind]))
	}
	reclaimed := units.Size(c.unannouncedBytes).Rounded()
	message := fmt.Sprintf("Removed leftovers (%s) and reclaimed %s", strings.Join(counts, ", "), reclaimed)
	if c.options.Announce("LeftoversCollected", message) {
		clear(c.unannounced)
		c.unannouncedBytes = 0
	}
}

// podReader asks the API server about one pod after another, since a watch can
// lag or hang unnoticed. A UID that is gone stays gone, so once per pod is enough.
type podReader struct {
	// read is nil if the pass knows no pods.
	read func(context.Context, cri.Pod) (Pods, error)
	// err is the first failure, after which it asks no more.
	err error

	pod    cri.Pod
	answer Pods
}

func (r *podReader) get(ctx context.Context, pod cri.Pod) (Pods, error) {
	if r.read != nil && r.err == nil && pod != r.pod {
		r.pod = pod
		r.answer, r.err = r.read(ctx, pod)
	}
	return r.answer, r.err
}
