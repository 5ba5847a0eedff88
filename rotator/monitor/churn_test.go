package monitor

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/program"
)

func TestABurstEndsARespiteBeforeTheFileCanPassItsLimit(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	disk := churn{path: dir}
	if disk.sample(0); !disk.usable {
		t.Skip("the filesystem's free space does not follow writes")
	}
	r := disk.respiteFor(pace{limit: limit, rate: 1000}, 1<<20, now)
	if !disk.excuses(r, now) || disk.excuses(r, now.Add(longestPause)) {
		t.Fatalf("a slow writer's respite must end within %s: %+v", longestPause, r)
	}
	slack := r.maxChurn - disk.total
	if worst := 1<<20 + slack + int64(worstRate*r.wait.Seconds()); worst > limit {
		t.Errorf("the file may have %d bytes when a burst is seen", worst)
	}

	program.Must(t, os.WriteFile(filepath.Join(dir, "0.log"), make([]byte, 4*slack), 0o600))
	if disk.sample(0); disk.excuses(r, now) {
		t.Errorf("%d bytes went unnoticed", 4*slack)
	}
	if near := disk.respiteFor(pace{limit: limit, rate: 1 << 20}, 1<<20, now); near != (respite{}) {
		t.Errorf("a fast writer has a respite: %+v", near)
	}
}

func TestABurstEndsARespiteWhileTheAgentRemovesAsMuch(t *testing.T) {
	dir, now, burst := t.TempDir(), time.Now(), make([]byte, limit)
	program.Must(t, os.WriteFile(filepath.Join(dir, "rotated"), burst, 0o600))
	disk := churn{path: dir}
	if disk.sample(0); !disk.usable {
		t.Skip("the filesystem's free space does not follow writes")
	}
	r := disk.respiteFor(pace{limit: limit, rate: 1000}, 1<<20, now)
	program.Must(t, os.Remove(filepath.Join(dir, "rotated")))
	program.Must(t, os.WriteFile(filepath.Join(dir, "0.log"), burst, 0o600))
	if disk.sample(limit); disk.excuses(r, now) {
		t.Error("the burst went unnoticed")
	}
}
