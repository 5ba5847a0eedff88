// Package pods follows the node's pods through the agent's one watch. It tells the collector
// which exist and the rotator their limits, and keeps their records as long as their logs.
package pods

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc/node"
	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

// Limits have what each of the node's pods says about its logs.
type Limits = map[cri.Pod]limits.Pod

// Watch follows the node's pods. It is its reflector's store, which hands it nothing but *nodeapi.Pod.
type Watch struct {
	api *nodeapi.Client

	mu sync.Mutex
	// pods are keyed by the UID of the API's object, and nil until the first listing.
	pods map[string]*nodeapi.Pod
	// current is set while a watch keeps pods current.
	current bool
	// These are nil until somebody asks for them.
	onLimits func(Limits)
	recorder *Recorder
}

// NewWatch returns a watch that knows nothing until it is run.
func NewWatch(api *nodeapi.Client) *Watch { return &Watch{api: api} }

// Run lists and watches until ctx ends.
func (w *Watch) Run(ctx context.Context) {
	// The client logs each problem once, where the reflector would log each attempt.
	ctx = klog.NewContext(ctx, klog.Logger{})
	source := &cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.watch}
	reflector := cache.NewNamedReflector("pods", listThenWatch{source}, &nodeapi.Pod{}, w, 0)

	// The reflector's own Run does not tell when it is between two listings.
	backoff := wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 1, Steps: 6, Cap: 30 * time.Second}
	_ = backoff.DelayWithReset(clock.RealClock{}, 2*time.Minute).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		_ = reflector.ListAndWatchWithContext(ctx)
		w.setCurrent(false)
		return false, nil
	})
}

// listThenWatch keeps the reflector from streaming its first listing, which older API servers refuse.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

func (w *Watch) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	return w.api.ListPods(ctx, options.ResourceVersion)
}

func (w *Watch) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	changes, err := w.api.WatchPods(ctx, options)
	w.setCurrent(err == nil)
	return changes, err
}

func (w *Watch) setCurrent(current bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.current = current
}

// Pods implements node.PodSource.
func (w *Watch) Pods() node.Pods {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.current {
		return nil
	}
	return Statuses(slices.Collect(maps.Values(w.pods)))
}

// Lookup implements node.PodSource.
func (w *Watch) Lookup(ctx context.Context, pod cri.Pod) (node.Pods, error) {
	list, err := w.api.PodsNamedLike(ctx, pod)
	if err != nil {
		return nil, err
	}
	return Statuses(list.Items), nil
}

// Statuses returns the pods as the collector knows them.
func Statuses(pods []*nodeapi.Pod) node.Pods {
	statuses := make(node.Pods, len(pods))
	for _, pod := range pods {
		status := node.PodStatus{APIUID: pod.Metadata.UID, ContainerIDs: pod.ContainerIDs()}
		// Always under its own UID, since anyone can write a mirror's annotations.
		statuses[pod.Metadata.UID] = status
		if _, taken := statuses[pod.Name().UID]; !taken {
			statuses[pod.Name().UID] = status
		}
	}
	return statuses
}

// SendLimitsTo has onLimits called with the limits of all the pods: now if they are known,
// after each listing, and whenever a pod comes or changes its own. It replaces an earlier receiver.
func (w *Watch) SendLimitsTo(onLimits func(Limits)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.onLimits = onLimits
	w.sendLimits()
}

// sendLimits needs the lock.
func (w *Watch) sendLimits() {
	if w.onLimits == nil || w.pods == nil {
		return
	}
	all := make(Limits, len(w.pods))
	for _, pod := range w.pods {
		all[pod.Name()] = pod.Limits()
	}
	w.onLimits(all)
}

// sendRecordsTo gives the recorder the pods that are known, and each change from now on. Nil ends that.
func (w *Watch) sendRecordsTo(recorder *Recorder) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.recorder = recorder
	w.sendRecords()
}

// sendRecords needs the lock.
func (w *Watch) sendRecords() {
	if w.recorder == nil || w.pods == nil {
		return
	}
	var all []podinfo.Pod
	for _, pod := range w.pods {
		all = append(all, pod.Info())
	}
	w.recorder.replace(all)
}

// Add implements cache.ReflectorStore.
func (w *Watch) Add(object any) error {
	pod := object.(*nodeapi.Pod)
	w.mu.Lock()
	defer w.mu.Unlock()
	old := w.pods[pod.Metadata.UID]
	w.pods[pod.Metadata.UID] = pod
	if old == nil || !old.Limits().Equal(pod.Limits()) {
		w.sendLimits()
	}
	if w.recorder != nil {
		w.recorder.set(pod.Info())
	}
	return nil
}

// Update implements cache.ReflectorStore.
func (w *Watch) Update(object any) error { return w.Add(object) }

// Delete implements cache.ReflectorStore.
func (w *Watch) Delete(object any) error {
	pod := object.(*nodeapi.Pod)
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.pods, pod.Metadata.UID)
	if w.recorder != nil {
		w.recorder.delete(pod.Info())
	}
	return nil
}

// Replace implements cache.ReflectorStore.
func (w *Watch) Replace(objects []any, _ string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pods = make(map[string]*nodeapi.Pod, len(objects))
	for _, object := range objects {
		pod := object.(*nodeapi.Pod)
		w.pods[pod.Metadata.UID] = pod
	}
	w.sendLimits()
	w.sendRecords()
	return nil
}

// Resync implements cache.ReflectorStore.
func (*Watch) Resync() error { return nil }
