package nodeapi

import (
	"context"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
)

// PodWatch follows the node's pods.
type PodWatch struct {
	client *Client
	store  podStore
}

// NewPodWatch returns a watch that knows nothing until it is run. onLimits, if set, gets
// the limits of all the pods after each listing, and whenever a pod comes or changes its own.
func NewPodWatch(client *Client, onLimits func(PodLimits)) *PodWatch {
	return &PodWatch{client: client, store: podStore{onLimits: onLimits}}
}

// Pods returns nil unless the watch is in step with the API server.
func (w *PodWatch) Pods() Pods { return w.store.snapshot() }

// Run lists and watches until ctx ends.
func (w *PodWatch) Run(ctx context.Context) { w.run(ctx, &w.store) }

func (w *PodWatch) run(ctx context.Context, store cache.ReflectorStore) {
	// The client logs each problem once, where the reflector would log each attempt.
	ctx = klog.NewContext(ctx, klog.Logger{})
	source := &cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.watch}
	reflector := cache.NewNamedReflector("pods", listThenWatch{source}, &podJSON{}, store, 0)

	// The reflector's own Run does not tell when it is between two listings.
	backoff := wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 1, Steps: 6, Cap: 30 * time.Second}
	_ = backoff.DelayWithReset(clock.RealClock{}, 2*time.Minute).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		_ = reflector.ListAndWatchWithContext(ctx)
		w.store.setWatched(false)
		return false, nil
	})
}

// listThenWatch keeps the reflector from streaming its first listing, which older API servers refuse.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// list asks for no pages, since a node has few pods.
func (w *PodWatch) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	c := w.client
	if _, err := c.nodeUID(ctx); err != nil {
		return nil, err
	}
	list, err := listPods(ctx, c.onThisNode(c.request(http.MethodGet)).Param("resourceVersion", options.ResourceVersion))
	if err != nil {
		return nil, c.problems.track(ctx, "pods", err)
	}
	return list, nil
}

func (w *PodWatch) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	c, op := w.client, operation{"watch", "pods"}
	changes, err := c.onThisNode(c.watches.Get()).
		Param("watch", "true").
		Param("allowWatchBookmarks", "true").
		Param("resourceVersion", options.ResourceVersion).
		Param("timeoutSeconds", strconv.FormatInt(*options.TimeoutSeconds, 10)).
		Watch(withOperation(ctx, op))
	w.store.setWatched(err == nil)
	if codeOf(err) == http.StatusGone {
		return nil, err // A new listing mends it.
	}
	return changes, c.problems.track(ctx, "pods", op.wrap(err))
}

// podStore is the reflector's store. The reflector hands it nothing but *podJSON.
type podStore struct {
	mu   sync.Mutex
	pods Pods
	// watched is set while a watch keeps pods current.
	watched bool

	// limits belongs to the reflector's goroutine.
	limits   PodLimits
	onLimits func(PodLimits)
}

func (s *podStore) snapshot() Pods {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.watched {
		return nil
	}
	return maps.Clone(s.pods)
}

func (s *podStore) setWatched(watched bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watched = watched
}

func (s *podStore) publishLimits() {
	if s.onLimits != nil {
		s.onLimits(maps.Clone(s.limits))
	}
}

func (s *podStore) Add(object any) error {
	pod := object.(*podJSON)
	if old, known := s.limits[pod.name()]; !known || !old.Equal(pod.limits()) {
		s.limits[pod.name()] = pod.limits()
		s.publishLimits()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pods.add(pod)
	return nil
}

func (s *podStore) Update(pod any) error { return s.Add(pod) }

func (s *podStore) Delete(pod any) error {
	delete(s.limits, pod.(*podJSON).name())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pods.remove(pod.(*podJSON))
	return nil
}

func (s *podStore) Replace(pods []any, _ string) error {
	s.limits = PodLimits{}
	for _, pod := range pods {
		s.limits[pod.(*podJSON).name()] = pod.(*podJSON).limits()
	}
	s.publishLimits()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pods = Pods{}
	for _, pod := range pods {
		s.pods.add(pod.(*podJSON))
	}
	return nil
}

func (*podStore) Resync() error { return nil }
