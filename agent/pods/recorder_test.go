package pods

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/program"
)

func newRecorder(dir string, ttl time.Duration) *Recorder {
	return NewRecorder(RecorderOptions{
		Logs: logdir.Root{Path: filepath.Join(dir, "pods")}, Archive: logdir.Root{Path: filepath.Join(dir, "v1")},
		Store: podinfo.At(dir), TTL: ttl, Log: slog.Default(),
	})
}

func pod(name string, runs ...podinfo.Run) podinfo.Pod {
	return podinfo.Pod{Namespace: "ns", Name: name, UID: "u", Containers: []podinfo.Container{{Name: "main", Runs: runs}}}
}

func TestRunsAddUpAcrossRestartsOfTheAgent(t *testing.T) {
	dir := t.TempDir()
	failed := func(attempt int) podinfo.Run { return podinfo.Run{Attempt: attempt, ExitCode: new(attempt + 1)} }
	for attempt := range 3 {
		r := newRecorder(dir, time.Hour)
		r.replace([]podinfo.Pod{pod("web", failed(attempt), podinfo.Run{Attempt: attempt + 1})})
		r.save()
	}
	got, err := podinfo.At(dir).Load(pod("web").Key())
	program.Must(t, err)
	if diff := cmp.Diff(pod("web", failed(0), failed(1), failed(2), podinfo.Run{Attempt: 3}), got); diff != "" {
		t.Error(diff)
	}
}

func TestAStaticPodThatIsMadeAgainDoesNotInheritAnExit(t *testing.T) {
	r := newRecorder(t.TempDir(), 0)
	r.delete(pod("static", podinfo.Run{Started: time.Unix(1, 0), ExitCode: new(0)}))
	again := pod("static", podinfo.Run{Started: time.Unix(2, 0)})
	r.set(again)
	got, err := r.Load(again.Key())
	if diff := cmp.Diff(again, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestARecordStaysAsLongAsItsPodOrItsLogs(t *testing.T) {
	dir := t.TempDir()
	r := newRecorder(dir, time.Hour)
	r.replace([]podinfo.Pod{pod("archived"), pod("dropped"), pod("on-node"), pod("pending")})
	r.replace([]podinfo.Pod{pod("pending")})
	r.save()
	for _, logs := range []string{"v1/ns_archived_u", "pods/ns_on-node_u"} {
		program.Must(t, os.MkdirAll(filepath.Join(dir, logs), 0o700))
	}
	for _, test := range []struct {
		after time.Duration
		want  []string
	}{
		{time.Minute, []string{"archived", "dropped", "on-node", "pending"}},
		{2 * time.Hour, []string{"archived", "on-node", "pending"}},
	} {
		r.prune(time.Now().Add(test.after))
		keys, err := podinfo.At(dir).Keys()
		program.Must(t, err)
		if !slices.EqualFunc(keys, test.want, func(key podinfo.Key, name string) bool { return key.Name == name }) || len(r.pods) != 2 {
			t.Errorf("after %s, the store has %v, and memory %d pods", test.after, keys, len(r.pods))
		}
	}
}

func TestRecordsWithoutLogsStayWithinTheirPartOfTheArchive(t *testing.T) {
	dir := t.TempDir()
	r := newRecorder(dir, time.Hour)
	r.options.ArchiveMaxSize = 20 * (8 << 10)
	for i, name := range []string{"a", "b", "c", "d"} {
		program.Must(t, podinfo.At(dir).Save(pod(name)))
		saved := time.Now().Add(time.Duration(i-4) * time.Minute)
		program.Must(t, os.Chtimes(filepath.Join(dir, "pods-v1", "ns_"+name+"_u.json"), saved, saved))
	}
	r.prune(time.Now())
	keys, err := podinfo.At(dir).Keys()
	if diff := cmp.Diff([]podinfo.Key{pod("c").Key(), pod("d").Key()}, keys); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestNothingIsWrittenWithoutTheArchiveOrOutsideIt(t *testing.T) {
	dir := t.TempDir()
	r := newRecorder(dir, 0)
	r.set(pod("web"))
	r.save()
	crafted := pod("web")
	crafted.UID = "x/../../escaped"
	if err := podinfo.At(dir).Save(crafted); err == nil {
		t.Error("a UID with a path in it was saved")
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Errorf("it wrote %v", entries)
	}
}
