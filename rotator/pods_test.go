package rotator

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/rotator/tracker"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/lines"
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
	f.fill(c, 5)

	f.annotate("web", "max-files", "2")
	f.awaitShape(c, "L P")
	f.awaitNotice("web", "LogLimitsChanged", "within 128Ki")
	f.annotate("web", "max-files", "few")
	f.awaitNotice("web", "InvalidLogAnnotation", `"few" is not a number`)
	f.annotate("web")
	f.awaitTotal(c, 1000*testLimit)

	f.annotate("web", "max-files", "7")
	f.annotate("another")
	f.awaitTotal(c, 7*testLimit)
}

func TestARestartDropsNothingThatALiveAnnotationKeeps(t *testing.T) {
	f := parallel(t)
	f.options.MaxFiles, f.options.MaxFilesCeiling, f.options.AwaitsPods = 2, 10, true
	c := f.pod("web")
	f.start()
	f.annotate("web", "max-files", "10")
	f.fill(c, 4)
	f.stop()
	f.start()
	f.awaitState(c, "pruned", func(s tracker.State) bool { return s.History.Bytes > 0 })
	f.annotate("web", "max-files", "10")
	f.whole(c)

	// Without an API server the sandbox decides after all.
	f.stop()
	f.start()
	f.awaitShape(c, "L P")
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
