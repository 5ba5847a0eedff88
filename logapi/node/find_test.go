package node

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/program"
)

type countedRecords struct {
	podinfo.Store
	loads *int
}

func (r countedRecords) Load(key podinfo.Key) (podinfo.Pod, error) {
	*r.loads++
	return r.Store.Load(key)
}

func TestAnIndexSavesReadsAndChangesNoAnswer(t *testing.T) {
	dir, loads := t.TempDir(), 0
	store := podinfo.At(dir)
	plain := Node{
		Files:   history.Node{Logs: logdir.Root{Path: filepath.Join(dir, "pods")}, Archive: archive.At(dir)},
		Records: countedRecords{store, &loads}, ArchiveTTL: time.Hour,
	}
	// Pod 0 has no record.
	for i := range 21 {
		pod := podinfo.Pod{
			Namespace: "shop", Name: fmt.Sprint("pod-", i), UID: "u", Labels: map[string]string{"tier": fmt.Sprint(i % 4)},
			Owners: []podinfo.Owner{{Kind: "Job", Name: fmt.Sprint("job-", i)}, {Kind: "CronJob", Name: fmt.Sprint("cron-", i%10)}},
		}
		run := filepath.Join(dir, "v1", "shop_"+pod.Name+"_u", "main", "0-ended-20260102T030405.000Z")
		program.Must(t, os.MkdirAll(run, 0o700))
		program.Must(t, os.WriteFile(filepath.Join(run, "0.log.20260102-030405_000"), []byte("2026-01-02T03:04:05Z stdout F hello\n"), 0o600))
		if i > 0 {
			program.Must(t, store.Save(pod))
		}
	}
	index, indexed := podinfo.NewIndex(store), plain
	indexed.Candidates = index.Find
	_, err := index.List()
	program.Must(t, err)
	index.Read(t.Context())

	for _, test := range []struct {
		selection   logapi.Selection
		pods, loads int
	}{
		{logapi.Selection{Namespace: "shop", Owner: podinfo.Owner{Kind: "job", Name: "job-7"}}, 1, 1},
		{logapi.Selection{Owner: podinfo.Owner{Kind: "cronjobs", Name: "cron-7"}}, 2, 2},
		{logapi.Selection{Owner: podinfo.Owner{Kind: "deployment", Name: "cron-7"}}, 0, 2},
		{logapi.Selection{Labels: "tier=1"}, 5, 5},
		{logapi.Selection{Labels: "tier in (1,2)"}, 10, 20},
		{logapi.Selection{Labels: "tier!=1"}, 16, 21},
		{logapi.Selection{Labels: "!tier"}, 1, 21},
		{logapi.Selection{Namespace: "shop", Pod: "pod-0"}, 1, 1},
		{logapi.Selection{}, 21, 21},
	} {
		want, err := plain.Find(t.Context(), test.selection)
		program.Must(t, err)
		loads = 0
		got, err := indexed.Find(t.Context(), test.selection)
		program.Must(t, err)
		if diff := cmp.Diff(want, got); diff != "" || len(got.Pods) != test.pods || loads != test.loads {
			t.Errorf("%s: %d pods from %d records, want %d from %d\n%s", test.selection, len(got.Pods), loads, test.pods, test.loads, diff)
		}
	}
}
