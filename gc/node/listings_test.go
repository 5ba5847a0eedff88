package node

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/test/program"
)

func TestARememberedListingFollowsTheLiveFileAndTheDirectory(t *testing.T) {
	logs := logdir.Root{Path: t.TempDir()}
	container := logdir.Container{Pod: cri.Pod{Namespace: "ns", Name: "web", UID: "uid"}, Name: "app"}
	dir := filepath.Join(logs.Path, container.Dir())
	program.Must(t, os.MkdirAll(dir, 0o755))
	var remembered listings
	for _, step := range []struct {
		file       string
		size, want int64
		// age is that of the directory's last change.
		age time.Duration
	}{
		{"0.log", 1, 1, 2 * time.Hour},
		{"0.log", 2, 2, 0},
		{"0.log.20260101-000000", 10, 12, time.Hour},
		{"0.log", 3, 13, 0},
		{"0.log.20260101-000001", 100, 113, 0},
	} {
		program.Must(t, os.WriteFile(filepath.Join(dir, step.file), make([]byte, step.size), 0o600))
		if step.age > 0 {
			program.Must(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-step.age)))
		}
		remembered.survey(func() {
			if runs, err := remembered.runs(logs, container); err != nil || len(runs) != 1 || runs[0].Bytes != step.want {
				t.Errorf("after %+v: got %+v, %v", step, runs, err)
			}
		})
	}
}

func TestARememberedListingFollowsAPodsContainers(t *testing.T) {
	logs, pod := logdir.Root{Path: t.TempDir()}, cri.Pod{Namespace: "ns", Name: "web", UID: "uid"}
	var remembered listings
	longAgo, now := time.Now().Add(-time.Hour), time.Now()
	// The last two changes have one time, as within a tick of the clock.
	for i, modified := range []time.Time{longAgo, longAgo.Add(time.Second), now, now} {
		program.Must(t, os.MkdirAll(filepath.Join(logs.Path, logdir.PodDir(pod), strconv.Itoa(i)), 0o755))
		remembered.survey(func() {
			if names, err := remembered.containers(logs, pod, modified); err != nil || len(names) != i+1 {
				t.Errorf("with %d containers: got %v, %v", i+1, names, err)
			}
		})
	}
}
