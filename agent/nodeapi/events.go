package nodeapi

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/node"
)

// If every node of 5,000 has something to say, that is 83 Events a second, and twice as many of news.
const (
	eventBurst  = 20
	eventRefill = time.Minute
	// eventRepeat is the least time between two Events of one reason on one object.
	eventRepeat = 10 * time.Minute
)

// NodeObject is what an Event on the Node is about. As the kubelet does, it
// gives the name for the UID, since `kubectl describe` looks for that.
func NodeObject(name string) gc.Object {
	return gc.Object{APIVersion: "v1", Kind: "Node", Name: name, UID: types.UID(name)}
}

// PodObject is what an Event on a pod is about.
func PodObject(pod cri.Pod) gc.Object {
	return gc.Object{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: types.UID(pod.UID)}
}

type eventKey struct {
	uid    types.UID
	reason string
	// message is set only for news.
	message string
}

// Events sends Events within their limits.
type Events struct {
	enabled atomic.Bool
	pending chan gc.Event

	mu   sync.Mutex
	sent map[eventKey]time.Time
	// podBudget is for all pods together. The Node has few reasons, and no pod can crowd it out.
	podBudget *rate.Limiter
	// newsBudget is apart, since a flood brings many repeated warnings.
	newsBudget *rate.Limiter
	// newsShares give a namespace half of that, so that no tenant silences the others. A full one is left out.
	newsShares map[string]*rate.Limiter
}

// NewEvents returns Events that are off.
func NewEvents() *Events {
	return &Events{
		pending:    make(chan gc.Event, 4*eventBurst),
		sent:       map[eventKey]time.Time{},
		podBudget:  rate.NewLimiter(rate.Every(eventRefill), eventBurst),
		newsBudget: rate.NewLimiter(rate.Every(eventRefill/2), 2*eventBurst),
		newsShares: map[string]*rate.Limiter{},
	}
}

// SetEnabled turns Events on or off.
func (e *Events) SetEnabled(enabled bool) { e.enabled.Store(enabled) }

// Record reports whether the Event will be sent. It never blocks.
func (e *Events) Record(event gc.Event, now time.Time) bool {
	allow := func() bool { return e.podBudget.AllowN(now, 1) }
	return e.record(event, eventKey{uid: event.Object.UID, reason: event.Reason}, allow, now)
}

// RecordNews is Record for an Event on a pod that is no repeat if its message differs.
func (e *Events) RecordNews(event gc.Event, now time.Time) bool {
	allow := func() bool { return e.allowNews(event.Object.Namespace, now) }
	return e.record(event, eventKey{uid: event.Object.UID, reason: event.Reason, message: event.Message}, allow, now)
}

// allowNews needs the lock.
func (e *Events) allowNews(namespace string, now time.Time) bool {
	maps.DeleteFunc(e.newsShares, func(_ string, share *rate.Limiter) bool { return share.TokensAt(now) >= eventBurst })
	if e.newsShares[namespace] == nil {
		e.newsShares[namespace] = rate.NewLimiter(rate.Every(eventRefill), eventBurst)
	}
	return e.newsShares[namespace].AllowN(now, 1) && e.newsBudget.AllowN(now, 1)
}

func (e *Events) record(event gc.Event, key eventKey, allow func() bool, now time.Time) bool {
	if !e.enabled.Load() {
		return false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.sent, func(_ eventKey, at time.Time) bool { return now.Sub(at) >= eventRepeat })
	if _, recent := e.sent[key]; recent || event.Object.Kind == "Pod" && !allow() {
		return false
	}
	select {
	case e.pending <- event:
		e.sent[key] = now
		return true
	default:
		return false
	}
}

// Run sends until ctx ends. pods tells a static pod's mirror, to which its Events belong.
func (e *Events) Run(ctx context.Context, api *Client, pods node.PodSource) {
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-e.pending:
			mirror := pods.Pods()[string(event.Object.UID)].APIUID
			event.Object.UID = cmp.Or(types.UID(mirror), event.Object.UID)
			_ = api.createEvent(ctx, event, time.Now()) // The client has logged a failure.
		}
	}
}
