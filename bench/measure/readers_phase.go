package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sweepd/sweepd/internal/pause"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

// kubeletChecks knows when the kubelet checks the sizes of the live files. That decides what a stalled reader misses, and its period drifts.
type kubeletChecks struct{ last atomic.Pointer[time.Time] }

// watchKubeletChecks makes a pod's log a symlink to a large file, which the kubelet rotates at each check and sweepd leaves alone.
func watchKubeletChecks(t program.T) *kubeletChecks {
	load := cluster.Load{Name: "kubelet-checks", Held: true}
	cluster.StartLoads(t, load)
	live, large := load.Live(t), filepath.Join(t.TempDir(), "large")
	program.Must(t, os.WriteFile(large, nil, 0o600))
	program.Must(t, os.Truncate(large, limit))

	k := &kubeletChecks{}
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	t.Cleanup(func() { cancel(); watching.Wait() })
	watching.Go(func() {
		wait.Until(func() {
			rotated, _ := filepath.Glob(live + ".*")
			for _, path := range rotated {
				_ = os.Remove(path) // Or else the kubelet compresses it first.
			}
			if os.Symlink(large, live+".link") == nil && os.Rename(live+".link", live) == nil {
				k.noteRotation(ctx, live)
			}
		}, time.Second, ctx.Done())
	})
	program.Eventually(t, 3*kubeletPeriod, func() error {
		if k.last.Load() == nil {
			return fmt.Errorf("the kubelet has not rotated %s", live)
		}
		return nil
	})
	return k
}

func (k *kubeletChecks) noteRotation(ctx context.Context, link string) {
	for pause.For(ctx, 20*time.Millisecond) {
		if _, err := os.Readlink(link); err != nil {
			k.last.Store(new(time.Now()))
			return
		}
	}
}

// phase returns how long ago the last check was.
func (k *kubeletChecks) phase() time.Duration { return time.Since(*k.last.Load()) % kubeletPeriod }

// await returns when the last check is that long ago.
func (k *kubeletChecks) await(phase time.Duration) {
	time.Sleep((phase - k.phase() + kubeletPeriod) % kubeletPeriod)
}
