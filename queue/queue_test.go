package queue_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sweepd/sweepd/queue"
)

func TestWorkersRunInParallelButNeverShareAKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		held, mostAtOnce := map[int]bool{}, 0
		q := queue.New(queue.Options[int]{Workers: 3, Handle: func(_ context.Context, key int) error {
			mu.Lock()
			if held[key] {
				t.Errorf("key %d is in two workers' hands", key)
			}
			held[key] = true
			mostAtOnce = max(mostAtOnce, len(held))
			mu.Unlock()
			time.Sleep(time.Second)
			mu.Lock()
			delete(held, key)
			mu.Unlock()
			return nil
		}})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		go func() {
			for i := range 200 {
				q.Add(i / 20 % 2 * (i % 5))
				time.Sleep(100 * time.Millisecond)
			}
		}()
		q.Run(ctx)
		if mostAtOnce != 3 {
			t.Errorf("%d keys were handled at once, want 3", mostAtOnce)
		}
	})
}

func TestRetryDelayDoublesUpToItsCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var delays []time.Duration
		last, failures := time.Now(), 0
		q := queue.New(queue.Options[string]{
			MaxRetryDelay: 50 * time.Millisecond,
			OnError:       func(string, error) { failures++ },
			Handle: func(context.Context, string) error {
				delays, last = append(delays, time.Since(last)/time.Millisecond), time.Now()
				if len(delays) < 5 {
					return errors.New("not yet")
				}
				return nil
			},
		})
		q.Add("key")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		q.Run(ctx)
		if want := []time.Duration{0, 20, 40, 50, 50}; !slices.Equal(delays, want) || failures != 4 {
			t.Errorf("delays in ms = %d with %d failures, want %d with 4", delays, failures, want)
		}
	})
}

func TestRunFinishesTheKeyInHandAndDropsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var finished atomic.Int32
		q := queue.New(queue.Options[int]{Handle: func(context.Context, int) error {
			time.Sleep(time.Minute)
			finished.Add(1)
			return nil
		}})
		q.Add(1)
		q.Add(2)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(30*time.Second, func() {
			if q.Stuck(time.Second) == nil || q.Stuck(time.Hour) != nil {
				t.Error("a key held for 30s must count as stuck against 1s, and not against 1h")
			}
			cancel()
		})
		q.Run(ctx)
		if finished.Load() != 1 {
			t.Errorf("%d keys finished, want 1", finished.Load())
		}
	})
}

func TestTheNumberOfWorkersChangesWhileItRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var busy atomic.Int32
		q := queue.New(queue.Options[int]{Handle: func(context.Context, int) error {
			busy.Add(1)
			defer busy.Add(-1)
			time.Sleep(time.Second)
			return nil
		}})
		for key := range 100 {
			q.Add(key)
		}
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { q.Run(ctx) })
		for _, workers := range []int32{4, 2, 3} {
			q.SetWorkers(int(workers))
			time.Sleep(2300 * time.Millisecond)
			if got := busy.Load(); got != workers {
				t.Errorf("%d workers are busy, want %d", got, workers)
			}
		}
		cancel()
		running.Wait()
	})
}

func TestWorkersLeaveWhenTheWorkIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers = 50
		q := queue.New(queue.Options[int]{Workers: workers, Handle: func(context.Context, int) error {
			time.Sleep(time.Second)
			return nil
		}})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go q.Run(ctx)
		for key := range workers {
			q.Add(key)
		}
		synctest.Wait()
		busy := runtime.NumGoroutine()
		time.Sleep(2 * time.Second)
		if left := busy - runtime.NumGoroutine(); left < workers*9/10 {
			t.Errorf("%d of %d workers left", left, workers)
		}
	})
}
