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
	"sync/atomic"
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
				for _, want := range []string{"rename", "reopen", "answer", "create", "write", "sync", "publish", "sync directory", "remove", "append to", "link"} {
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

// crashOnce rotates, compresses, joins and archives. On CRI-O the first rotation renames, and the second links.
func crashOnce(f *fixture, u *fuse, exits bool) {
	f.withArchive(time.Hour)
	f.options.MaxFiles = 3
	c := f.pod("web")
	c.Print(1000)
	program.Must(f, gzipInPlace(f.rotateByHand(c, "20200101-000000_000")))

	f.launchWithFuse(u, nil)
	for rotations := 1.0; rotations <= 2 && u.blown() == ""; rotations++ {
		c.Print(testLimit)
		f.await(func() error {
			if u.blown() == "" && (f.metric("sweepd_compressed_files_total") < rotations || shapeOf(filepath.Dir(c.Path)) != "L G G") {
				return errors.New("neither crashed nor finished")
			}
			return nil
		})
	}
	f.bury()
	last := c.Print(1000)
	if exits {
		c.Exit(0)
	}

	f.start()
	if !exits {
		f.await(func() error { return f.hasMovedOn(c) })
		last = c.Print(0)
		c.Exit(0)
		f.rotator.tracker.Resync()
	}
	f.await(func() error {
		if shape := shapeOf(filepath.Dir(c.Path)); shape != "L G G" && shape != "L G" {
			return fmt.Errorf("after a crash at %q, the directory holds %q", u.blown(), shape)
		}
		return nil
	})
	lines.AwaitWhole(f, lines.Read, c.Path, last)
	f.wantArchivedWhole(c, last)
}

// wantArchivedWhole deletes the pod, and checks that the archive has each of its lines once.
func (f *fixture) wantArchivedWhole(c *embedded.Container, last int) {
	f.Helper()
	f.awaitLinked("web", c)
	f.runtime.DeletePod(c)
	f.rotator.node.PruneArchive(".")
	dir := f.awaitEnded("web", 1)[0]
	f.await(func() error {
		if shape := shapeOf(dir); strings.Trim(shape, " G") != "" {
			return fmt.Errorf("the ended run holds %q", shape)
		}
		return nil
	})
	disk := f.readEnded(dir)
	program.Must(f, disk.Whole(last))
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

// kubeletStep does what the kubelet's rotator does at one check, and like it gives up at an error.
func kubeletStep(c *embedded.Container, limit int64, stamp string) {
	info, err := os.Stat(c.Path)
	if err != nil {
		_ = c.Reopen()
		return
	}
	if info.Size() < limit {
		return
	}
	rotated, _ := filepath.Glob(c.Path + ".2*")
	for _, path := range rotated {
		if _, err = os.Stat(path + ".gz"); err == nil {
			err = os.Remove(path)
		} else if err = nil; !strings.HasSuffix(path, ".gz") {
			err = gzipInPlace(path)
		}
		if err != nil {
			return
		}
	}
	if os.Rename(c.Path, c.Path+"."+stamp) == nil {
		_ = c.Reopen()
	}
}

func TestTheKubeletActingBetweenAnyTwoStepsLosesNothing(t *testing.T) {
	eachFlavour(t, func(f *fixture) {
		// Each further run lets the kubelet in one step later, until the work is over before its turn.
		for turn, acted := 0, true; acted && !f.Failed(); turn++ {
			f.Run(fmt.Sprint("step ", turn), func(t *testing.T) { acted = raceOnce(newFixture(t, f.flavour), turn) })
			if !acted && turn < 20 {
				f.Errorf("two rotations took only %d steps", turn)
			}
		}
	})
}

func raceOnce(f *fixture, turn int) (acted bool) {
	f.withArchive(time.Hour)
	c := f.pod("web")
	var steps atomic.Int32
	var kubelet sync.Mutex
	f.launchWithFuse(&fuse{left: math.MaxInt}, func(step string) error {
		if step == "lease" || strings.HasPrefix(step, "set the") || int(steps.Add(1)) != turn+1 {
			return nil
		}
		kubelet.Lock()
		defer kubelet.Unlock()
		c.Print(100)
		kubeletStep(c, testLimit, "20300101-000000")
		// CRI-O discards what is written between the kubelet's reopen and one that is already on its way.
		if f.flavour == embedded.Containerd {
			c.Print(100)
		}
		return nil
	})
	for range 2 {
		kubelet.Lock()
		c.Print(testLimit)
		kubelet.Unlock()
		f.await(func() error {
			info, err := os.Stat(c.Path)
			if shape := shapeOf(filepath.Dir(c.Path)); err != nil || info.Size() >= testLimit || strings.Trim(shape, " GS") != "L" {
				return fmt.Errorf("the directory holds %q", shape)
			}
			return nil
		})
		f.awaitAsleep(c)
	}
	acted = int(steps.Add(1<<20)) > turn+1<<20
	kubelet.Lock()
	last := c.Print(100)
	kubelet.Unlock()
	f.whole(c)
	c.Exit(0)
	f.rotator.tracker.Resync()
	f.wantArchivedWhole(c, last)
	return acted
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
	f.withArchive(time.Hour)
	c, random := f.pod("web"), rand.New(rand.NewPCG(seed, 0))
	var mu sync.Mutex
	faults := rand.New(rand.NewPCG(seed, 1))
	checks := 0
	fault := func(step string) error {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case f.flavour == embedded.Containerd && faults.IntN(15) == 0:
			checks++
			kubeletStep(c, testLimit, fmt.Sprintf("2%03d0101-010000", checks))
			return nil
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
			kubeletStep(c, 1, fmt.Sprintf("2%03d0101-00000%d", random.IntN(50), life))
		}
	}

	f.start()
	f.await(func() error { return f.hasMovedOn(c) })
	f.fill(c, 1)
	c.Exit(0)
	f.rotator.tracker.Resync()
	f.await(func() error {
		if shape := shapeOf(filepath.Dir(c.Path)); strings.Trim(shape, " G") != "L" {
			return fmt.Errorf("the directory holds %q, want only the live file and compressed ones", shape)
		}
		return nil
	})
	f.whole(c)
	f.wantArchivedWhole(c, c.Print(0))
}
