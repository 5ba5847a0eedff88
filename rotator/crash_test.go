package rotator

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

var errDead = errors.New("the agent is dead")

// fuse lets a rotator take so many steps, on the disk or in the runtime. From
// then on nothing that it tries has any effect, cleaning up included, as after SIGKILL.
type fuse struct {
	// only, if set, is the one kind of step that counts.
	only string

	mu      sync.Mutex
	left    int
	taken   []string
	blownAt string
	onBlown func()
}

func (u *fuse) step(name string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.only == "" || u.only == name {
		if u.left--; u.left == -1 {
			u.blownAt = name
			go u.onBlown()
		}
	}
	if u.left < 0 {
		return errDead
	}
	u.taken = append(u.taken, name)
	return nil
}

func (u *fuse) blown() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.blownAt
}

// launchWithFuse starts a rotator. fault, if set, stands in for a step's result while it lives.
func (f *fixture) launchWithFuse(u *fuse, fault func(step string) error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	f.before = func(step string) error {
		if err := u.step(step); err != nil || fault == nil {
			return err
		}
		return fault(step)
	}
	before := f.before
	f.runtime.OnReopen(func(_ context.Context, _ string, reopen func() error) error {
		for _, step := range []string{"reopen", "answer"} {
			if err := before(step); errors.Is(err, errDead) {
				return status.Error(codes.Unavailable, err.Error())
			} else if err != nil {
				return err
			}
			if step == "reopen" {
				if err := reopen(); err != nil {
					return err
				}
			}
		}
		return nil
	})
	f.launch()
	u.onBlown = f.kill
}

// bury waits until neither the rotator nor a call of its is left.
func (f *fixture) bury() {
	f.stop()
	f.runtime.Drain()
	f.before = nil
	f.runtime.OnReopen(nil)
}

func TestACrashAtEveryStepLosesNothing(t *testing.T) {
	t.Parallel()
	for _, flavour := range []embedded.Flavour{embedded.Containerd, embedded.CRIO} {
		for _, exits := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, exits meanwhile: %t", flavour, exits), func(t *testing.T) {
				t.Parallel()
				// A run with no crash tells which steps there are. Pruning and compressing interleave freely, so each kind is counted apart.
				whole := &fuse{left: math.MaxInt}
				crashOnce(newFixture(t, flavour), whole, exits)
				kinds := slices.Compact(slices.Sorted(slices.Values(whole.taken)))
				for _, want := range []string{"rename", "reopen", "answer", "create", "write", "sync", "publish", "sync directory", "remove"} {
					if !slices.Contains(kinds, want) {
						t.Errorf("no step %q among %q", want, kinds)
					}
				}
				for _, kind := range kinds {
					for steps, crashed := 0, true; crashed && !t.Failed(); steps++ {
						t.Run(fmt.Sprint(kind, " ", steps), func(t *testing.T) {
							u := &fuse{only: kind, left: steps}
							crashOnce(newFixture(t, flavour), u, exits)
							if crashed = u.blown() != ""; !crashed && steps == 0 {
								t.Error("the step never came")
							}
						})
					}
				}
			})
		}
	}
}

// crashOnce has one file to rotate and compress and one to prune.
func crashOnce(f *fixture, u *fuse, exits bool) {
	f.options.MaxFiles, f.options.CompressionLevel = 3, 2
	c := f.pod("web")
	oldest := c.Print(1000)
	program.Must(f, gzipInPlace(f.rotateByHand(c, "20200101-000000_000")))
	c.Print(1000)
	program.Must(f, gzipInPlace(f.rotateByHand(c, "20200101-000001_000")))
	c.Print(testLimit)

	f.launchWithFuse(u, nil)
	f.await(func() error {
		if u.blown() == "" && (f.metric("sweepd_compressed_files_total") == 0 || shapeOf(filepath.Dir(c.Path)) != "L G G") {
			return errors.New("neither crashed nor finished")
		}
		return nil
	})
	f.bury()
	last := c.Print(1000)
	if exits {
		c.Exit(0)
	}

	f.start()
	f.await(func() error {
		disk, err := lines.Read(c.Path)
		wantFirst := oldest + 1
		if exits && err == nil && disk.Files[len(disk.Files)-1].Size >= testLimit {
			wantFirst = 1 // It was never rotated, so the oldest file is still within the count.
		}
		if shape := shapeOf(filepath.Dir(c.Path)); err != nil || shape != "L G G" || disk.First != wantFirst || disk.Last != last {
			return errors.Join(err, fmt.Errorf("after a crash at %q: %q has lines %d to %d, want %d to %d", u.blown(), shape, disk.First, disk.Last, wantFirst, last))
		}
		return disk.Fault
	})
}

// gzipInPlace compresses as the kubelet does.
func gzipInPlace(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	scratch, err := os.Create(path + ".tmp")
	if err != nil {
		return err
	}
	writer := gzip.NewWriter(scratch)
	_, err = writer.Write(content)
	return errors.Join(err, writer.Close(), scratch.Close(), os.Rename(path+".tmp", path+".gz"), os.Remove(path))
}

// kubeletStep does what the kubelet's rotator does with a log that is absent or over its limit.
func (f *fixture) kubeletStep(c *embedded.Container, stamp string) {
	if info, err := os.Stat(c.Path); err != nil || info.Size() == 0 {
		program.Must(f, c.Reopen())
		return
	}
	for _, path := range f.rotated(c) {
		if _, err := os.Stat(path + ".gz"); err == nil {
			program.Must(f, os.Remove(path))
		} else if !strings.HasSuffix(path, ".gz") {
			program.Must(f, gzipInPlace(path))
		}
	}
	f.rotateByHand(c, stamp)
}

func TestAnyMixOfWritesFaultsCrashesAndTheKubeletLosesNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			mixOnce(newFixture(t, []embedded.Flavour{embedded.Containerd, embedded.CRIO}[seed%2]), seed)
		})
	}
}

func mixOnce(f *fixture, seed uint64) {
	f.options.CompressionLevel = 2
	c, random := f.pod("web"), rand.New(rand.NewPCG(seed, 0))
	var mu sync.Mutex
	faults := rand.New(rand.NewPCG(seed, 1))
	fault := func(step string) error {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case step == "lease" || faults.IntN(12) > 0:
			return nil
		case step == "answer" || step == "reopen" && faults.IntN(2) == 0:
			return status.Error(codes.DeadlineExceeded, "no answer")
		}
		return syscall.EIO
	}

	for life := range 6 {
		u := &fuse{left: 10 + random.IntN(60)}
		f.launchWithFuse(u, fault)
		for actions := 0; actions < 40 && u.blown() == ""; actions++ {
			if random.IntN(30) == 0 {
				f.runtime.Halt()
				f.runtime.Serve()
			}
			c.Print(random.IntN(testLimit / 2))
			time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond) // It varies the interleaving.
		}
		f.bury()
		c.Print(random.IntN(testLimit))
		if random.IntN(2) == 0 {
			f.kubeletStep(c, fmt.Sprintf("2%03d0101-00000%d", random.IntN(50), life))
		}
	}

	f.start()
	f.fill(c, 1)
	f.await(func() error {
		if shape := shapeOf(filepath.Dir(c.Path)); strings.Trim(shape, " G") != "L" {
			return fmt.Errorf("the directory holds %q, want only the live file and archives", shape)
		}
		return nil
	})
	f.whole(c)
}
