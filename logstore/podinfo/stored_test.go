package podinfo

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestTheFrozenRecordOpens(t *testing.T) {
	at := func(minute int) time.Time { return time.Date(2026, 1, 2, 3, minute, 0, 0, time.UTC) }
	want := Pod{
		Namespace: "shop", Name: "nightly-29455380-x7k2p", UID: "6f1c2a9e", Created: at(0), Deleted: at(60),
		Labels: map[string]string{"app": "report"}, Owners: []Owner{{"Job", "nightly-29455380"}, {"CronJob", "nightly"}},
		DefaultContainer: "main",
		Containers: []Container{{Name: "main", Waiting: true, Runs: []Run{
			{Attempt: 1, Started: at(1), Finished: at(2), ExitCode: new(137), Reason: "OOMKilled"},
		}}},
	}
	keys, err := At("testdata").Keys()
	if err != nil || len(keys) != 1 {
		t.Fatal(keys, err)
	}
	got, err := At("testdata").Load(keys[0])
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}
