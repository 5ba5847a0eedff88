package tracker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/queue"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

const (
	listTimeout   = 4 * time.Second
	statusTimeout = 2 * time.Second
	// statusWorkers is how many slow ContainerStatus calls it takes to delay the discovery of another container.
	statusWorkers = 16
)

// Tracker keeps the index in line with the runtime.
type Tracker struct {
	node      *Node
	runtime   *cri.Client
	startedAt time.Time
	// listings has one worker, so that an old listing never undoes a newer one.
	listings *queue.Queue[listing]
	statuses *queue.Queue[string]
	// runtimeName is nil until the runtime has told it.
	runtimeName atomic.Pointer[string]
	reachable   telemetry.Condition

	mu sync.Mutex
	// pending has the listed containers whose status is still to be asked for.
	pending map[string]candidate
	// skipped has the IDs of containers with no log to manage.
	skipped map[string]bool
	// pods is nil until the API server has told them.
	pods map[cri.Pod]limits.Pod
}

// New returns a Tracker. The caller must call Run.
func New(node *Node, runtime *cri.Client) *Tracker {
	t := &Tracker{node: node, runtime: runtime, startedAt: time.Now(), pending: map[string]candidate{}, skipped: map[string]bool{}}
	t.reachable.Set(errors.New("the containers are not listed yet"))
	t.listings = queue.New(queue.Options[listing]{
		Name: string(telemetry.List), Handle: t.list, MaxRetryDelay: time.Second,
		OnError: func(_ listing, err error) { node.Report.Fail(telemetry.List, err) },
	})
	t.statuses = queue.New(queue.Options[string]{
		Name: "status", Workers: statusWorkers, Handle: t.adopt, MaxRetryDelay: time.Second,
		OnError: func(_ string, err error) { node.Report.Fail(telemetry.List, err) },
	})
	return t
}

// Run works until ctx ends.
func (t *Tracker) Run(ctx context.Context) {
	defer time.AfterFunc(time.Until(t.startedAt.Add(podsWait)), t.endWaitForPods).Stop()
	var workers sync.WaitGroup
	workers.Go(func() { t.listings.Run(ctx) })
	workers.Go(func() { t.statuses.Run(ctx) })
	for t.runtime.AwaitLoss(ctx) {
		t.reachable.Set(cri.ErrNoAnswer)
		t.Resync()
	}
	workers.Wait()
}

// Resync asks for a listing of all containers.
func (t *Tracker) Resync() { t.listings.Add(listing{}) }

// FindWriter asks for the container that writes a new live file.
func (t *Tracker) FindWriter(dir, live string) {
	t.listings.Add(listing{dir: dir, live: live, retries: searching})
}

// Unreachable returns an error if the runtime has not answered for that long.
func (t *Tracker) Unreachable(atLeast time.Duration) error { return t.reachable.FailedFor(atLeast) }

// Stuck returns an error if a worker has been busy with one request for longer than limit.
func (t *Tracker) Stuck(limit time.Duration) error {
	return errors.Join(t.listings.Stuck(limit), t.statuses.Stuck(limit))
}

// RuntimeName returns what the runtime calls itself. It is known before any container is.
func (t *Tracker) RuntimeName() string { return *t.runtimeName.Load() }

// Refresh asks the runtime for a container's state. One that it no longer knows is forgotten, and Unknown.
func (t *Tracker) Refresh(ctx context.Context, c *Container) (cri.State, error) {
	status, err := t.status(ctx, c.ID)
	if errors.Is(err, cri.ErrNotFound) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.forget(c)
		return cri.Unknown, nil
	}
	if err != nil {
		return cri.Unknown, err
	}
	c.SetRuntimeState(status.State)
	return status.State, nil
}

func (t *Tracker) status(ctx context.Context, id string) (cri.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	return t.runtime.ContainerStatus(ctx, id)
}

// forget needs the lock.
func (t *Tracker) forget(c *Container) {
	c.setGone()
	t.node.Index.remove(c)
	t.shareStorage(c.Dir)
	t.node.changed(c)
	t.node.PruneArchive(c.Dir)
}
