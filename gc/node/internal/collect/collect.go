// Package collect owns the passes that remove a node's leftovers. A thing goes
// once two passes running, and a last check just before, have all said so.
package collect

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

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/node/internal/judge"
	"github.com/sweepd/sweepd/gc/node/internal/remove"
	"github.com/sweepd/sweepd/gc/node/internal/survey"
	"github.com/sweepd/sweepd/internal/config/units"
)

// PersistentAfter is how many times in a row something must fail before it is more than a log line.
const PersistentAfter = 3

// Options are what a Collector needs.
type Options struct {
	Node    *judge.Node
	Deleter *gc.Deleter
	Remover *remove.Remover
	// ReadPod asks the API server itself. It is called only in a pass that knows the pods.
	ReadPod func(context.Context, cri.Pod) (nodeapi.Pods, error)
	// Announce sends an Event on the Node, and reports whether the limits let it through.
	Announce func(reason, message string) bool
	Log      *slog.Logger
	Metrics  *Metrics
}

// Result is what a pass leaves for the report. It is never changed afterwards.
type Result struct {
	// Failed has what the pass could not remove.
	Failed map[judge.Key]bool
	// Failure is set once passes have failed for a while.
	Failure error
	// Unchanged is what the pass saw at UnchangedAt, if it found nothing to remove.
	Unchanged   survey.State
	UnchangedAt time.Time
}

// Collector runs passes. Pass belongs to one goroutine, and any may call Last.
type Collector struct {
	options Options
	last    atomic.Pointer[Result]

	// candidates are what the last pass would have removed.
	candidates map[judge.Key]bool
	// failures counts the passes that failed in a row.
	failures int
	// unannounced counts, by kind, what was removed since the last Event, and unannouncedBytes what that freed.
	unannounced      map[string]int
	unannouncedBytes int64
}

// New returns a Collector.
func New(options Options) *Collector {
	c := &Collector{options: options, unannounced: map[string]int{}}
	c.last.Store(&Result{})
	return c
}

// Last returns the result of the last pass.
func (c *Collector) Last() Result { return *c.last.Load() }

// Pass removes what the last pass would have removed too.
func (c *Collector) Pass(ctx context.Context) {
	judged, err := c.options.Node.Judge(ctx)
	if err == nil {
		c.options.Metrics.showStale(judged.Items)
	}
	result := Result{Failed: map[judge.Key]bool{}}
	candidates := map[judge.Key]bool{}
	pods := &podReader{}
	if judged.PodsKnown {
		pods.read = c.options.ReadPod
	}
	for _, item := range judged.Items {
		if !item.Delete || ctx.Err() != nil {
			continue
		}
		candidates[item.Key] = true
		if !c.candidates[item.Key] {
			continue
		}
		if failure := c.delete(ctx, item, pods); failure != nil {
			result.Failed[item.Key] = true
			err = cmp.Or(err, failure)
		}
	}
	if ctx.Err() != nil {
		return
	}

	c.candidates = candidates
	if err == nil && len(candidates) == 0 {
		result.Unchanged, result.UnchangedAt = judged.State, time.Now()
	}
	result.Failure = c.countPass(err)
	c.announce()
	c.last.Store(&result)
}

// delete judges the item again, from fresh readings, once its turn has come.
func (c *Collector) delete(ctx context.Context, item judge.Item, pods *podReader) error {
	var freed int64
	outcome, err := c.options.Deleter.Delete(ctx, gc.Deletion{
		Object:  gc.Object{Kind: item.Kind, Name: item.Name},
		Reason:  item.Reason,
		Message: "of pod " + item.Pod.Namespace + "/" + item.Pod.Name,
		Remove: func(ctx context.Context, _ metav1.DeleteOptions) error {
			known, err := pods.get(ctx, item.Pod)
			if err != nil && item.Reason == judge.PodGone {
				return fmt.Errorf("confirm that its pod is gone: %w", err)
			}
			if goes, err := c.options.Node.GoesNow(ctx, item, known); !goes {
				return cmp.Or(err, gc.ErrChanged)
			}
			freed, err = c.options.Remover.Remove(ctx, item)
			return err
		},
	})
	if outcome == gc.Deleted {
		c.unannounced[item.Kind]++
		c.unannouncedBytes += freed
		c.options.Metrics.countCollected(freed)
	}
	return err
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
	read func(context.Context, cri.Pod) (nodeapi.Pods, error)
	// err is the first failure, after which it asks no more.
	err error

	pod    cri.Pod
	answer nodeapi.Pods
}

func (r *podReader) get(ctx context.Context, pod cri.Pod) (nodeapi.Pods, error) {
	if r.read != nil && r.err == nil && pod != r.pod {
		r.pod = pod
		r.answer, r.err = r.read(ctx, pod)
	}
	return r.answer, r.err
}
