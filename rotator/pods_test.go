package rotator

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/rotator/tracker"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

func podNamed(name string) cri.Pod {
	return cri.Pod{Namespace: "default", Name: name, UID: "uid-" + name}
}

// annotate tells the rotator of one pod, with sweepd.io/log-KEY and its value in turn.
func (f *fixture) annotate(pod string, pairs ...string) {
	annotations := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		annotations["sweepd.io/log-"+pairs[i]] = pairs[i+1]
	}
	f.rotator.SetPods(map[cri.Pod]limits.Pod{podNamed(pod): {Annotations: annotations}})
}

func (f *fixture) awaitTotal(c *embedded.Container, want int64) {
	f.Helper()
	f.awaitState(c, fmt.Sprint("limited to ", want), func(s tracker.State) bool { return s.Limits.Total() == want })
}

func (f *fixture) awaitBytesWithin(c *embedded.Container, limit int64) {
	f.Helper()
	f.await(func() error {
		if usage := lines.UsageOf(filepath.Dir(c.Path)); usage.Total > limit {
			return fmt.Errorf("%+v is above %d bytes", usage, limit)
		}
		return nil
	})
}

func TestAnnotatingARunningPodTakesEffectAndCanBeUndone(t *testing.T) {
	f := parallel(t)
	c := f.runtime.Run(embedded.Spec{Pod: "web", Annotations: map[string]string{"sweepd.io/log-max-files": "500"}})
	f.start()
	f.awaitTotal(c, 500*testLimit)
	f.annotate("web", "max-files", "500")
	f.annotate("web", "max-files", "2")
	f.awaitNotice("web", "LogLimitsChanged", "are now kept within 128Ki")
	f.fill(c, 5)
	f.awaitShape(c, "L P")
	f.annotate("web", "max-files", "few")
	f.awaitNotice("web", "InvalidLogAnnotation", `"few" is not a number`)
	f.annotate("web")
	f.awaitTotal(c, 1000*testLimit)

	f.annotate("web", "max-files", "7")
	f.annotate("another")
	f.awaitState(c, "asked to keep 7 files", func(s tracker.State) bool { return s.Asked.MaxFiles == 7 })
}

// awaitPruned waits until the container's files have been pruned under its present limits.
func (f *fixture) awaitPruned(c *embedded.Container) {
	f.Helper()
	for range 2 { // The first may have begun under earlier ones.
		tracked := f.rotator.node.Index.Get(c.ID)
		tracked.SetHistory(tracker.History{Bytes: -1})
		f.rotator.node.Prune(tracked)
		f.awaitState(c, "pruned", func(s tracker.State) bool { return s.History.Bytes >= 0 })
	}
}

func TestAnAnnotationRemovesNoEarlierLine(t *testing.T) {
	for key, value := range map[string]string{"max-age": "1s", "max-files": "2", "max-total-size": "1Mi"} {
		t.Run(key, func(t *testing.T) {
			f := parallel(t)
			f.withArchive(time.Hour)
			f.options.CompressionLevel, f.options.AwaitsPods = 0, true
			c := f.pod("web")
			f.start()
			f.annotate("web")
			last := f.fill(c, 20)
			hourAgo := time.Now().Add(-time.Hour)
			rotated, _ := filepath.Glob(c.Path + ".*")
			for _, path := range rotated {
				program.Must(t, os.Chtimes(path, hourAgo, hourAgo))
			}

			f.annotate("web", key, value)
			f.awaitNotice("web", "LogLimitsChanged", "An annotation removes no earlier line")
			f.awaitPruned(c)
			f.stop()
			f.start()
			f.annotate("web", key, value)
			f.awaitState(c, "annotated", func(s tracker.State) bool { return s.Hold.Current })
			f.awaitPruned(c)
			f.whole(c)

			f.awaitLinked("web", c)
			f.runtime.DeletePod(c)
			dir := f.awaitEnded("web", 1)[0]
			f.awaitShapeOf(dir, strings.TrimSpace(strings.Repeat("P ", 21)))
			disk := f.readEnded(dir)
			program.Must(t, disk.Whole(last))
			f.wantMetric(0, "sweepd_dropped_bytes_total")
		})
	}
}

func TestALowerLimitAppliesOnceTheEarlierLinesAreGoneAndOutlastsARestart(t *testing.T) {
	f := parallel(t)
	f.options.MaxFiles, f.options.AwaitsPods = 4, true
	c := f.pod("web")
	f.start()
	f.annotate("web")
	f.fill(c, 3)
	f.annotate("web", "max-files", "2")
	f.fill(c, 2)
	f.awaitPruned(c)
	f.awaitShape(c, "L P P P")
	f.fill(c, 1)
	f.awaitShape(c, "L P")
	f.awaitNotice("web", "LogLimitsChanged", "are now kept within 128Ki")

	f.stop()
	f.start()
	f.annotate("web", "max-files", "2")
	f.awaitTotal(c, 2*testLimit)
}

func TestAnAnnotationThatIsSetAgainRemovesNoLineFromBetween(t *testing.T) {
	f := parallel(t)
	c := f.runtime.Run(embedded.Spec{Pod: "web", Annotations: map[string]string{"sweepd.io/log-max-files": "2"}})
	f.start()
	f.awaitTotal(c, 2*testLimit)
	f.annotate("web")
	f.fill(c, 4)
	f.stop()
	f.start()
	f.annotate("web", "max-files", "2")
	f.awaitState(c, "annotated", func(s tracker.State) bool { return s.Hold.Current })
	f.awaitPruned(c)
	f.whole(c)
}

func TestARestartDropsNothingThatALiveAnnotationKeeps(t *testing.T) {
	f := parallel(t)
	f.options.MaxFiles, f.options.MaxFilesCeiling, f.options.AwaitsPods = 2, 10, true
	c := f.pod("web")
	f.start()
	f.annotate("web", "max-files", "10")
	f.awaitTotal(c, 10*testLimit)
	f.fill(c, 4)
	f.stop()
	f.start()
	f.awaitState(c, "pruned", func(s tracker.State) bool { return s.History.Bytes > 0 })
	f.annotate("web", "max-files", "10")
	f.whole(c)

	// Without an API server the last annotations that were seen decide, or else the sandbox's.
	f.stop()
	plain := f.pod("plain")
	for i := range 3 {
		plain.Print(1000)
		f.rotateByHand(plain, fmt.Sprint("20200101-00000", i))
	}
	f.start()
	f.awaitShape(plain, "L P")
	f.awaitState(c, "done waiting", func(s tracker.State) bool { return !s.AwaitsPod })
	f.awaitPruned(c)
	f.whole(c)
}

func TestLogsStayWithinHalfOfTheEphemeralStorage(t *testing.T) {
	const limit = 2 << 20
	f := parallel(t)
	f.options.EphemeralStoragePercent = 50
	f.start()
	f.rotator.SetPods(map[cri.Pod]limits.Pod{podNamed("web"): {StorageLimit: limit, ContainerStorageLimits: map[string]int64{"main": limit}}})
	first := f.pod("web")
	f.awaitTotal(first, limit/2)
	f.fill(first, 30)
	f.awaitBytesWithin(first, limit/2)

	first.Exit(1)
	second := f.runtime.Run(embedded.Spec{Pod: "web", Attempt: 1})
	f.awaitTotal(second, limit/4)
	f.fill(second, 30)
	f.awaitBytesWithin(second, limit/2)
}

func TestANamespaceHasLimitsAndABudgetOfItsOwn(t *testing.T) {
	f := parallel(t)
	f.withArchive(0)
	f.options.CompressionLevel = 0
	f.options.NamespaceOverrides = []config.NamespaceLimits{
		{Namespaces: []string{"team-*"}, Limits: limits.Limits{MaxSize: testLimit, MaxFiles: 100}, NamespaceMaxSize: testLimit * 9 / 2},
		{Namespaces: []string{"default", "team-a"}, Limits: limits.Limits{MaxSize: testLimit, MaxFiles: 200}, ArchiveTTL: time.Hour},
	}
	f.start()
	bounded, free := f.runtime.Run(embedded.Spec{Namespace: "team-a", Pod: "bounded"}), f.pod("free")
	f.awaitTotal(bounded, 100*testLimit)
	f.awaitTotal(free, 200*testLimit)
	f.fill(free, 10)
	f.fill(bounded, 8)
	f.awaitShape(bounded, "L P P P P")
	f.awaitNotice("bounded", "LogsDropped", "namespaceLogMaxSize")
	f.whole(free)

	f.awaitLinked("free", free)
	if pods, _ := filepath.Glob(filepath.Join(f.options.ArchiveDir, "v1", "team-a_*")); len(pods) > 0 {
		t.Errorf("the archive is off for team-a, and has %q", pods)
	}
}
