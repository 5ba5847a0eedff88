package queue

import (
	"context"
	"time"
)

// mostIdle is how many workers wait for a key. The stacks of more would add to an idle agent's
// memory. With only one, each key would start a goroutine.
const mostIdle = 2

type worker struct {
	// busySince is when it took its key, or zero. It needs the queue's lock.
	busySince time.Time
}

// Run drains the queue until ctx ends. It returns once the calls of Handle
// under way have returned, and drops the keys that still wait.
func (q *Queue[K]) Run(ctx context.Context) {
	defer q.timers.Close()
	for {
		q.mu.Lock()
		q.addWorkerIfAllAreBusy(ctx)
		q.mu.Unlock()
		select {
		case <-q.resized:
		case <-ctx.Done():
			q.keys.ShutDown()
			q.running.Wait()
			return
		}
	}
}

// addWorkerIfAllAreBusy needs the lock.
func (q *Queue[K]) addWorkerIfAllAreBusy(ctx context.Context) {
	if q.idle > 0 || len(q.workers) >= q.wanted {
		return
	}
	w := &worker{}
	q.workers[w] = struct{}{}
	q.idle++
	q.running.Go(func() { q.work(ctx, w) })
}

func (q *Queue[K]) work(ctx context.Context, w *worker) {
	for {
		key, closed := q.keys.Get()
		if closed {
			return
		}
		q.markBusy(ctx, w)
		q.handle(ctx, key)
		stays := q.markIdle(w)
		q.keys.Done(key)
		if !stays {
			return
		}
	}
}

func (q *Queue[K]) markBusy(ctx context.Context, w *worker) {
	q.mu.Lock()
	defer q.mu.Unlock()
	w.busySince = time.Now()
	q.idle--
	q.addWorkerIfAllAreBusy(ctx)
}

// markIdle reports whether the worker is still wanted, and removes it if not.
func (q *Queue[K]) markIdle(w *worker) (stays bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.workers) > q.wanted || q.idle >= mostIdle {
		delete(q.workers, w)
		return false
	}
	w.busySince = time.Time{}
	q.idle++
	return true
}

func (q *Queue[K]) handle(ctx context.Context, key K) {
	if ctx.Err() != nil {
		return // The keys are still taken, so that the depth metric returns to zero.
	}
	err := q.options.Handle(ctx, key)
	if err == nil || ctx.Err() != nil {
		q.keys.Forget(key)
		return
	}
	if q.options.OnError != nil {
		q.options.OnError(key, err)
	}
	q.keys.AddRateLimited(key)
}
