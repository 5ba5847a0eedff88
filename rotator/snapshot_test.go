package rotator

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/tracker"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/logtext"
)

// readBack returns the pod's lines as `sweepd logs` gives them: a tally for each stretch between marked gaps.
func (f *fixture) readBack(pod string) ([]lines.Tally, error) {
	node := history.Node{Logs: logdir.Root{Path: f.options.PodLogsDir}, Archive: archive.At(f.options.ArchiveDir)}
	runs, err := node.Runs(logdir.Container{Pod: cri.Pod{Namespace: "default", Name: pod, UID: "uid-" + pod}, Name: "main"})
	if len(runs) == 0 {
		return nil, errors.Join(err, errors.New("it has no runs"))
	}
	var text bytes.Buffer
	var stretches []lines.Tally
	endStretch := func(string) {
		var tally lines.Tally
		_, _ = text.WriteTo(&tally)
		stretches = append(stretches, tally)
	}
	var damage error
	out := &logtext.Output{To: &text, OnNote: endStretch, OnWarn: func(message string) { damage = errors.New(message) }}
	err = history.Read(f.Context(), out, runs[len(runs)-1:], history.Options{Filter: filter.Filter{Tail: -1}})
	err = errors.Join(err, damage)
	endStretch("")
	for _, tally := range stretches {
		err = errors.Join(err, tally.Fault)
	}
	return stretches, err
}

// awaitStretches waits until there are as many stretches as ranges, and each has the lines of its range.
func (f *fixture) awaitStretches(pod string, ranges ...[2]int) {
	f.Helper()
	f.await(func() error {
		got, err := f.readBack(pod)
		if err != nil || !slices.EqualFunc(got, ranges, func(t lines.Tally, r [2]int) bool { return t.First <= r[0] && t.Last >= r[1] }) {
			return fmt.Errorf("read %+v, want %v: %w", got, ranges, err)
		}
		return nil
	})
}

func (f *fixture) awaitNoCopies(pod string) {
	f.Helper()
	f.await(func() error {
		if copies := slices.Concat(f.archived(pod, "*-held-*"), f.archived(pod, "*-flood-*")); len(copies) > 0 {
			return fmt.Errorf("%q are still there", copies)
		}
		return nil
	})
}

func (f *fixture) floodUntilLoud(c *embedded.Container) {
	f.Helper()
	f.await(func() error {
		if f.fill(c, 1); f.metric("sweepd_container_log_loud") == 0 {
			return errors.New("it is not loud")
		}
		return nil
	})
}

func TestAFloodIsAnnouncedAndItsStartKept(t *testing.T) {
	f := parallel(t)
	f.withArchive(time.Hour)
	f.options.MaxTotalSize, f.options.LoudAfter = 4*testLimit, 2*time.Second
	f.start()
	c := f.pod("web")
	f.fill(c, 3)
	before := f.fill(c, 1)
	calm := f.fill(c, 1)
	// Lines that the agent saw only later would start the flood.
	f.awaitMetric(5, "sweepd_rotations_total")
	f.awaitState(c, "on the next file", func(state tracker.State) bool { return state.Phase == tracker.Watched && state.Live.Size == 0 })
	f.options.LoudRate = 1 << 10
	f.reconfigure()
	f.floodUntilLoud(c)
	last := f.fill(c, 40)

	f.awaitNotice("web", "LoudContainer", "Its history now reaches back")
	f.awaitStretches("web", [2]int{before + 1, calm + 1}, [2]int{last, last})
	if stretches, _ := f.readBack("web"); stretches[0].First != before+1 || stretches[0].Last > 2*calm {
		t.Errorf("more than three files were saved: %+v", stretches[0])
	}
	if !f.rotator.Status().Containers[0].Loud || len(f.notices) != 1 {
		t.Errorf("the status is %+v, and the notices are %+v", f.rotator.Status(), f.notices)
	}

	f.options.ArchiveTTL = time.Millisecond
	f.reconfigure()
	f.awaitNoCopies("web")
}

func TestAFloodThatBeginsAtTheEndOfAFileKeepsAWholeFileOfItsStart(t *testing.T) {
	f := parallel(t)
	f.withArchive(time.Hour)
	f.options.MaxTotalSize, f.options.LoudRate, f.options.LoudAfter = 4*testLimit, 1<<10, 2*time.Second
	f.start()
	c := f.pod("web")
	c.Print(10 << 10)
	f.awaitState(c, "in a flood", func(s tracker.State) bool { return s.Flood.Lasts(time.Now()) })
	f.rotateByHand(c, "20200101-000000_000")
	f.awaitLinked("web", c)
	second := f.fill(c, 1)
	f.floodUntilLoud(c)
	last := f.fill(c, 40)
	f.awaitStretches("web", [2]int{1, second}, [2]int{last, last})
}

func TestAFloodDoesNotPushItsOwnStartOutOfTheNodesBudget(t *testing.T) {
	f := parallel(t)
	f.withArchive(time.Hour)
	f.options.NodeMaxSize, f.options.LoudRate, f.options.LoudAfter = 5*testLimit, 1<<10, time.Second
	f.start()
	c := f.pod("web")
	f.floodUntilLoud(c)
	last := f.fill(c, 60)
	f.awaitNotice("web", "LogsDropped", "nodeLogMaxSize")
	f.awaitStretches("web", [2]int{1, 1}, [2]int{last, last})
}

func TestFreeSpaceWinsOverTheStartOfAFlood(t *testing.T) {
	f := parallel(t)
	f.withArchive(time.Hour)
	f.options.MaxTotalSize, f.options.LoudRate, f.options.LoudAfter = 4*testLimit, 1<<10, time.Hour
	f.start()
	c := f.pod("web")
	f.fill(c, 40)
	if len(openButDeleted(c)) == 0 {
		t.Fatal("the start of the flood is not kept open")
	}

	f.options.NodeMinFree.Amount = 1 << 60
	f.reconfigure()
	f.await(func() error {
		f.fill(c, 1) // The end of the flood would release them too.
		if paths := openButDeleted(c); len(paths) > 0 {
			return fmt.Errorf("%q still take space", paths)
		}
		return nil
	})
}

// openButDeleted returns the container's deleted files that this process has open.
func openButDeleted(c *embedded.Container) (paths []string) {
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, descriptor := range descriptors {
		path, _ := os.Readlink(descriptor) // It may have been closed since.
		if strings.HasPrefix(path, c.Path) && strings.HasSuffix(path, " (deleted)") {
			paths = append(paths, path)
		}
	}
	return paths
}

// withHolds lets holds through however full the machine's disk is.
func (f *fixture) withHolds() {
	f.withArchive(time.Hour)
	f.options.NamespaceHoldMaxSize, f.options.NodeMinFree.Amount = 1<<30, 1
}

func TestAHoldOutlivesLimitsRestartsAndThePod(t *testing.T) {
	f := parallel(t)
	f.withHolds()
	f.options.MaxTotalSize, f.options.ArchiveMaxSize = 4*testLimit, 1
	f.start()
	c := f.pod("web")
	f.fill(c, 2)
	held := c.Print(1000)
	f.annotate("web", "hold", "3d")
	f.awaitNotice("web", "LogsHeld", "is held until")
	last := f.fill(c, 40)
	f.awaitStretches("web", [2]int{1, held}, [2]int{last, last})

	f.stop()
	f.start()
	f.annotate("web", "hold", "3d")
	f.fill(c, 1)
	f.runtime.DeletePod(c)
	f.awaitStretches("web", [2]int{1, held})
	if stretches, _ := f.readBack("web"); stretches[0].Last != held || len(f.archived("web", "*-held-*")) != 1 {
		t.Errorf("the restart held more: %+v in %q", stretches, f.archived("web", "*"))
	}
}

func TestAnotherValueExtendsAHoldAndNeverShortensIt(t *testing.T) {
	f := parallel(t)
	f.withHolds()
	f.start()
	c := f.pod("web")
	c.Print(1000)
	f.annotate("web", "hold", "1d")
	f.awaitNotice("web", "LogsHeld", "")
	f.annotate("web", "hold", "3d")
	var extended []string
	f.await(func() error {
		// Each directory's name ends with the end of its hold.
		extended = f.archived("web", "*-held-*")
		soon := "until-" + time.Now().Add(48*time.Hour).UTC().Format("20060102T150405")
		if len(extended) != 2 || slices.ContainsFunc(extended, func(dir string) bool { return dir[strings.LastIndex(dir, "until-"):] < soon }) {
			return fmt.Errorf("the holds are %q", extended)
		}
		return nil
	})

	f.annotate("web", "hold", "1s")
	f.awaitNotice("web", "LogsHeld", "and what was held before until")
	f.await(func() error {
		if now := f.archived("web", "*-held-*"); !slices.Equal(now, extended) {
			return fmt.Errorf("the holds were %q, and are now %q", extended, now)
		}
		return nil
	})
}

func TestAFloodWhoseStartCannotBeSavedSaysSo(t *testing.T) {
	f := parallel(t)
	f.withArchive(time.Hour)
	f.options.CompressionLevel, f.options.LoudRate, f.options.LoudAfter = 0, 1<<10, time.Second
	f.before = func(step string) error {
		if step == "write" {
			return syscall.EIO
		}
		return nil
	}
	f.start()
	f.floodUntilLoud(f.pod("web"))
	f.awaitNotice("web", "LogsDropped", "the start of container main's flood is not saved")
}

func TestAHoldInThePodsTemplateIsTakenWhenARunEnds(t *testing.T) {
	f := parallel(t)
	f.withHolds()
	f.options.MonitorInterval = 50 * time.Millisecond
	f.start()
	c := f.runtime.Run(embedded.Spec{Pod: "job", Annotations: map[string]string{"sweepd.io/log-hold": "3d"}})
	f.fill(c, 2)
	last := c.Print(1000)
	f.awaitLinked("job", c)
	f.runtime.DeletePod(c)
	f.awaitNotice("job", "LogsHeld", "")
	f.options.ArchiveTTL = time.Millisecond
	f.reconfigure()
	f.awaitEnded("job", 0)
	f.awaitStretches("job", [2]int{1, last})
}

func TestAHoldThatCannotBeHonouredSaysWhy(t *testing.T) {
	for why, configure := range map[string]func(*config.Rotation){
		"the archive is off":      func(o *config.Rotation) { o.ArchiveTTL = 0 },
		"holds are off":           func(o *config.Rotation) { o.NamespaceHoldMaxSize = 0 },
		"namespaceLogHoldMaxSize": func(o *config.Rotation) { o.NamespaceHoldMaxSize = 1 << 10 },
		"the node's disk":         func(o *config.Rotation) { o.NodeMinFree.Amount = math.MaxInt64 / 4 },
		"only observes":           func(o *config.Rotation) { o.ObserveOnly = true },
	} {
		t.Run(why, func(t *testing.T) {
			f := parallel(t)
			f.withHolds()
			configure(&f.options)
			f.start()
			f.pod("web").Print(10 << 10)
			f.annotate("web", "hold", "3d")
			f.awaitNotice("web", "LogHoldFailed", why)
			f.awaitNoCopies("web")
		})
	}
}

func TestTheNodesBudgetWinsOverAHold(t *testing.T) {
	f := parallel(t)
	f.withHolds()
	f.start()
	c := f.pod("web")
	f.fill(c, 8)
	f.annotate("web", "hold", "3d")
	f.awaitNotice("web", "LogsHeld", "")
	f.options.NodeMaxSize = testLimit / 2
	f.reconfigure()
	f.awaitNotice("web", "LogHoldFailed", "held logs to meet the node's nodeLogMaxSize")
	if usage := lines.UsageOf(filepath.Dir(c.Path)); usage.Total > 0 {
		t.Errorf("the hold paid before the ordinary logs: %+v", usage)
	}
}

// awaitHoldsDone holds another pod's logs. Holds have one worker, so those that were due before are then done.
func (f *fixture) awaitHoldsDone(pod string) {
	f.Helper()
	c := f.pod(pod)
	c.Print(1000)
	f.awaitState(c, "tracked", func(tracker.State) bool { return true })
	f.annotate(pod, "hold", "3d")
	f.awaitNotice(pod, "LogsHeld", "")
}

// twoRuns returns a pod's first run, which has exited, and its second.
func (f *fixture) twoRuns(spec embedded.Spec) (first, second *embedded.Container) {
	first = f.runtime.Run(spec)
	first.Print(1000)
	first.Exit(1)
	spec.Attempt++
	second = f.runtime.Run(spec)
	second.Print(1000)
	return first, second
}

func TestDeletingAPodThatHasRestartedDoesNotRepeatItsHold(t *testing.T) {
	f := parallel(t)
	f.withHolds()
	first, second := f.twoRuns(embedded.Spec{Pod: "web"})
	f.start()
	f.annotate("web", "hold", "3d")
	f.awaitNotice("web", "LogsHeld", "")
	held := f.archived("web", "*-held-*")

	f.runtime.DeletePod(second)
	f.reconfigure() // It lists the containers.
	f.await(func() error {
		if f.rotator.node.Index.Get(first.ID) != nil {
			return errors.New("the first run is still tracked")
		}
		return nil
	})
	f.awaitHoldsDone("other")
	if now := f.archived("web", "*-held-*"); !slices.Equal(now, held) {
		t.Errorf("the holds were %q, and are now %q", held, now)
	}
}

func TestARestartDoesNotHoldEndedRunsAgain(t *testing.T) {
	f := parallel(t)
	f.withHolds()
	_, second := f.twoRuns(embedded.Spec{Pod: "job", Annotations: map[string]string{"sweepd.io/log-hold": "3d"}})
	second.Exit(1)
	for _, other := range []string{"before", "after"} {
		f.start()
		f.awaitHoldsDone(other)
		f.stop()
		if held := f.archived("job", "*-held-*"); len(held) != 2 {
			t.Fatalf("%s the restart, the holds are %q", other, held)
		}
	}
}

func TestARefusedHoldMovesTheEndOfEarlierOnesOnlyOnce(t *testing.T) {
	f := parallel(t)
	f.withHolds()
	f.options.NamespaceHoldMaxSize = 32 << 10 // A hold's directories count too.
	f.options.MaxSize = 1 << 20               // Once rotated and compressed, the lines would fit.
	f.start()
	c := f.pod("web")
	c.Print(1000)
	f.annotate("web", "hold", "3d")
	f.awaitNotice("web", "LogsHeld", "")
	c.Print(32 << 10)
	f.annotate("web", "hold", "4d")
	f.awaitNotice("web", "LogHoldFailed", "namespaceLogHoldMaxSize")
	held := f.archived("web", "*-held-*")

	f.reconfigure()
	f.awaitHoldsDone("other")
	if now := f.archived("web", "*-held-*"); !slices.Equal(now, held) {
		t.Errorf("the holds were %q, and are now %q", held, now)
	}
}
