package nodeapi

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sweepd/sweepd/logstore/podinfo"
)

func infoOf(t *testing.T, text string) podinfo.Pod {
	var pod Pod
	if err := json.Unmarshal([]byte(text), &pod); err != nil {
		t.Fatal(err)
	}
	return pod.Info()
}

func TestOwnersAreReadFromTheNamesThatControllersGive(t *testing.T) {
	for owner, want := range map[podinfo.Owner]string{
		{Kind: "ReplicaSet", Name: "web-api-5d9c"}: "[{ReplicaSet web-api-5d9c} {Deployment web-api}]",
		{Kind: "ReplicaSet", Name: "by-hand"}:      "[{ReplicaSet by-hand}]",
		{Kind: "Job", Name: "nightly-29455380"}:    "[{Job nightly-29455380} {CronJob nightly}]",
		{Kind: "Job", Name: "backup-20260102"}:     "[{Job backup-20260102}]",
		{Kind: "StatefulSet", Name: "db-5d9c"}:     "[{StatefulSet db-5d9c}]",
	} {
		pod := infoOf(t, fmt.Sprintf(`{"metadata": {"creationTimestamp": "2026-01-02T03:00:01Z", "labels": {"pod-template-hash": "5d9c"},
			"ownerReferences": [{"kind": "ConfigMap", "name": "x"}, {"kind": %q, "name": %q, "controller": true}]}}`, owner.Kind, owner.Name))
		if got := fmt.Sprint(pod.Owners); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestExitCodesGoToTheirRuns(t *testing.T) {
	const last = `"lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}`
	killed := func(attempt int) podinfo.Run {
		return podinfo.Run{Attempt: attempt, ExitCode: new(137), Reason: "OOMKilled"}
	}
	for state, want := range map[string]podinfo.Container{
		`{"waiting": {"reason": "CrashLoopBackOff"}}`:                           {Waiting: true, Runs: []podinfo.Run{killed(2)}},
		`{"terminated": {"exitCode": 0, "startedAt": null}}`:                    {Runs: []podinfo.Run{killed(1), {Attempt: 2, ExitCode: new(0)}}},
		`{"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}`: {Runs: []podinfo.Run{killed(1)}},
	} {
		pod := infoOf(t, `{"status": {"containerStatuses": [{"restartCount": 2, "state": `+state+`, `+last+`}]}}`)
		if diff := cmp.Diff([]podinfo.Container{want}, pod.Containers); diff != "" {
			t.Errorf("%s: %s", state, diff)
		}
	}
}
