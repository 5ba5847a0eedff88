package jobs

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The samples here are on users' objects and must stay readable: add some, and never change one.

func TestAStoredChainOpens(t *testing.T) {
	for stored, want := range map[string]chain{
		`{"uid":"u1","run":29455384,"attempt":2,"ended":"2026-01-02T03:06:05Z","passed":true}`: {
			Attempt: 2, Ended: time.Date(2026, 1, 2, 3, 6, 5, 0, time.UTC), Passed: true,
		},
		`{"uid":"u1","run":29455384,"attempt":1,"result":"succeeded"}`:  {Attempt: 1, Result: recovered},
		`{"uid":"u1","run":29455384,"attempt":1,"result":"exhausted"}`:  {Attempt: 1, Result: exhausted},
		`{"uid":"u1","run":29455384,"attempt":1,"result":"superseded"}`: {Attempt: 1, Result: superseded},
		`{"uid":"u1","run":29455384,"attempt":1,"result":"cancelled"}`:  {Attempt: 1, Result: cancelled},
		`{"uid":"u1","run":29455384,"attempt":0,"result":"not_needed"}`: {Result: notNeeded},
	} {
		want.Owner, want.Slot = "u1", 29455384
		whole := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{UID: "u1", Annotations: map[string]string{"sweepd.io/retry-state": stored}}}
		if got := trimCronJob(objectOf(whole), whole, 10).chain; got != want {
			t.Errorf("%s reads as %+v", stored, got)
		}
	}
}

func TestAStoredRetryJobIsRecognised(t *testing.T) {
	for cronName, name := range map[string]string{
		"backup":                "backup-29455384-r2",
		strings.Repeat("n", 52): strings.Repeat("n", 40) + "-b32d904b-29455384-r2",
	} {
		got := runOf(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{"sweepd.io/retry-attempt": "2", "sweepd.io/retry-of": cronName + "-29455384"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "CronJob", Name: cronName, UID: "u1"}},
		}})
		if got == nil || *got != (Run{CronName: cronName, CronUID: "u1", Slot: 29455384, Attempt: 2}) {
			t.Errorf("%s reads as %+v", name, got)
		}
	}
}
