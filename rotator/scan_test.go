package rotator

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/program"
)

// leaveArchived adds a pod that an earlier agent found gone at that time.
func (f *fixture) leaveArchived(pod string, ended time.Time) {
	dir := filepath.Join(f.options.ArchiveDir, "v1", "default_"+pod+"_u", "main", "0-ended-"+ended.UTC().Format("20060102T150405.000Z"))
	program.Must(f, os.MkdirAll(dir, 0o700))
	program.Must(f, os.WriteFile(filepath.Join(dir, "0.log.20260101-000000_000"), []byte("2026-01-01T00:00:00Z stdout F hello\n"), 0o600))
}

func TestNoBudgetDropsBeforeTheWholeArchiveIsCounted(t *testing.T) {
	// Reading so many outlasts the delay of a budget's first check. Each has a file and three directories.
	const pods, bytesEach = 3000, 16 << 10
	f := parallel(t)
	f.withArchive(time.Hour)
	f.options.ArchiveMaxSize, f.options.CompressionLevel = 100<<10, 0
	for i := range pods {
		f.leaveArchived(fmt.Sprint("job-", i), time.Now())
	}
	counted := make(chan int64, 1)
	noteFirstDrop := sync.OnceFunc(func() {
		bytes, _ := f.rotator.pruner.ArchiveBytes()
		counted <- bytes
	})
	f.before = func(string) error {
		noteFirstDrop()
		return nil
	}
	f.start()
	f.awaitMetric(1, "sweepd_dropped_bytes_total", `reason="archive_max_size"`)
	if got := <-counted; got != pods*bytesEach {
		t.Errorf("the first file went when %d of %d pods were counted", got/bytesEach, pods)
	}
}

func TestWhatAnEarlierAgentArchivedExpiresOnTime(t *testing.T) {
	f := parallel(t)
	f.withArchive(time.Hour)
	f.options.CompressionLevel = 0
	due := time.Now().Add(2 * time.Second).Truncate(time.Millisecond)
	f.leaveArchived("overdue", due.Add(-2*time.Hour))
	f.leaveArchived("soon", due.Add(-time.Hour))
	f.leaveArchived("later", due.Add(-time.Minute))
	f.start()
	f.awaitEnded("soon", 0)
	if early := time.Until(due); early > 0 {
		t.Errorf("the logs went %s early", early)
	}
	f.awaitEnded("overdue", 0)
	f.awaitArchiveBytes(16 << 10)

	f.options.ArchiveTTL = time.Second
	f.reconfigure()
	f.awaitEnded("later", 0)
}

func TestAnArchiveThatCannotBeListedLeavesTheBudgetsOn(t *testing.T) {
	f := parallel(t)
	f.withArchive(time.Hour)
	f.options.NodeMaxSize, f.options.CompressionLevel = 3*testLimit, 0
	program.Must(t, os.WriteFile(f.options.ArchiveDir, nil, 0o600))
	f.start()
	f.fill(f.pod("web"), 5)
	f.awaitMetric(testLimit, "sweepd_dropped_bytes_total", `reason="node_max_size"`)
	f.awaitMetric(1, "sweepd_errors_total", `operation="archive"`)
}
