// Package upload sends what the node's containers write to the bucket.
//
// One goroutine compresses each file into a nameless pack as soon as it is rotated, and adds the live files' tails at
// each flush. Another sends the sealed packs until that works. Only then does a run's progress move on, so a kill
// can repeat an upload, which readers join away, but cannot skip one.
package upload

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/rotator/readers"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// Cluster is what the uploader needs of the API server.
type Cluster struct {
	Node string
	// Identity is asked unless bucket.cluster is set.
	Identity func(context.Context) (string, error)
	// Record returns what is known of a pod.
	Record func(cri.Pod) (podinfo.Pod, bool)
}

// Uploader does nothing, and holds nothing, while the bucket is off.
type Uploader struct {
	node    *tracker.Node
	tracker *tracker.Tracker
	readers *readers.Readers
	cluster Cluster
	wake    chan struct{}
	// completeAt is the time up to which all lines are in the bucket, or nil while that is off.
	completeAt atomic.Pointer[time.Time]
	deflated   deflatedMembers
	spooled    atomic.Int64

	mu   sync.Mutex
	news news
	// dropped has what Dropping has noted.
	dropped map[logdir.RunID]sizes
}

// news is what has happened since the loop last looked.
type news struct {
	containers map[*tracker.Container]bool
	pods       map[cri.Pod]bool
	holds      map[logdir.Container]bool
	leaving    bool
}

func noNews() news {
	return news{containers: map[*tracker.Container]bool{}, pods: map[cri.Pod]bool{}, holds: map[logdir.Container]bool{}}
}

// New returns an Uploader. The caller must call Run.
func New(node *tracker.Node, containers *tracker.Tracker, readers *readers.Readers, cluster Cluster) *Uploader {
	u := &Uploader{node: node, tracker: containers, readers: readers, cluster: cluster, wake: make(chan struct{}, 1), news: noNews()}
	u.dropped = map[logdir.RunID]sizes{}
	node.Queues.Upload = u
	return u
}

// Wake is for a container that is new or gone, or whose state or files have changed.
func (u *Uploader) Wake(c *tracker.Container) { u.tell(func(n *news) { n.containers[c] = true }) }

// Held is for a container whose holds have changed.
func (u *Uploader) Held(c logdir.Container) { u.tell(func(n *news) { n.holds[c] = true }) }

// PodChanged is for a pod whose record has changed.
func (u *Uploader) PodChanged(pod cri.Pod) { u.tell(func(n *news) { n.pods[pod] = true }) }

// NodeLeaving flushes now, and often for a while.
func (u *Uploader) NodeLeaving() { u.tell(func(n *news) { n.leaving = true }) }

func (u *Uploader) tell(note func(*news)) {
	if !u.node.Settings.Load().HasBucket() {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	note(&u.news)
	u.ApplySettings()
}

// ApplySettings follows a change of settings.
func (u *Uploader) ApplySettings() {
	select {
	case u.wake <- struct{}{}:
	default:
	}
}

func (u *Uploader) takeNews() news {
	u.mu.Lock()
	defer u.mu.Unlock()
	taken := u.news
	u.news = noNews()
	return taken
}

// waitingContainers leaves them in the news.
func (u *Uploader) waitingContainers() []*tracker.Container {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Collect(maps.Keys(u.news.containers))
}

// Lag returns the age of the oldest line that may be missing from the bucket. It is zero while that is off.
func (u *Uploader) Lag() time.Duration {
	at := u.completeAt.Load()
	if at == nil {
		return 0
	}
	return max(time.Since(*at), 0)
}

// Run works until ctx ends, and then flushes within stopTime.
func (u *Uploader) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if u.node.Settings.Load().HasBucket() {
			newLoop(u).run(ctx)
			continue
		}
		select {
		case <-ctx.Done():
		case <-u.wake:
		}
	}
}
