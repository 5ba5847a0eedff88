package cleanupjob

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
)

// These are on users' objects and must stay readable: add samples, and never change one.
const (
	storedUID     = "6f1c2a9e-0b7d-4c55-9a31-2d8e5f0a7b14"
	storedJobName = "cleanup-preview-42-2f041108c397"
	storedRecord  = `{"job":"` + storedJobName + `","jobUID":"j1","expiredAt":"2026-01-02T04:04:05.25Z","at":"2026-01-02T04:04:05.261Z","outcome":"failed","detail":"exit 1"}`
	storedSubject = `{"resource":"configmaps","apiVersion":"v1","kind":"ConfigMap","namespace":"shop","name":"preview.42","uid":"` + storedUID + `","expiredAt":"2026-01-02T04:04:05.25Z"}`
)

var (
	storedObject = gc.Object{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "preview.42", UID: storedUID}
	storedExpiry = time.Date(2026, 1, 2, 4, 4, 5, 250e6, time.UTC)
)

func TestAStoredRecordOpens(t *testing.T) {
	r := readRecord(storedRecord, storedObject, storedExpiry)
	if r == nil || r.JobUID != "j1" || r.result != (result{Outcome: failed, Detail: "exit 1"}) {
		t.Errorf("its cleanup reads as %+v", r)
	}
}

func TestAStoredCleanupJobIsRecognised(t *testing.T) {
	for text, want := range map[string]stage{"held": held, "started": started, "reported": reported} {
		job := readJob(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: storedJobName, Labels: map[string]string{"sweepd.io/cleanup-for": storedUID},
			Annotations: map[string]string{
				"sweepd.io/cleanup-for": storedSubject, "sweepd.io/cleanup-stage": text, "sweepd.io/cleanup-deadline": "2026-01-02T04:09:05.25Z",
			},
		}}, "sweepd")
		if job == nil || job.subject.Resource != "configmaps" || job.subject.object() != storedObject ||
			job.stage != want || !job.deadline.Equal(storedExpiry.Add(5*time.Minute)) {
			t.Errorf("a %s Job reads as %+v", text, job)
		}
	}
}
