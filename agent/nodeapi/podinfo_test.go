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
		`{"waiting": {"reason": "CrashLoopBackOff"}}`:                           {Waiting: true, MayRun: true, Runs: []podinfo.Run{killed(2)}},
		`{"terminated": {"exitCode": 0, "startedAt": null}}`:                    {Runs: []podinfo.Run{killed(1), {Attempt: 2, ExitCode: new(0)}}},
		`{"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}`: {Runs: []podinfo.Run{killed(1)}},
	} {
		pod := infoOf(t, `{"spec": {"containers": [{}]}, "status": {"containerStatuses": [{"restartCount": 2, "state": `+state+`, `+last+`}]}}`)
		if diff := cmp.Diff([]podinfo.Container{want}, pod.Containers); diff != "" {
			t.Errorf("%s: %s", state, diff)
		}
	}
}

func TestARetryBelongsToItsCronJob(t *testing.T) {
	pod := infoOf(t, `{"metadata": {"creationTimestamp": "2026-01-02T03:10:00Z", "labels": {"sweepd.io/retry-attempt": "2"},
		"ownerReferences": [{"kind": "Job", "name": "nightly-29455380-r2", "controller": true}]}}`)
	if got := fmt.Sprint(pod.Owners); got != "[{Job nightly-29455380-r2} {CronJob nightly}]" {
		t.Errorf("got %s", got)
	}
}

func TestAContainerMayRunUntilItHasExitedForGood(t *testing.T) {
	const running, succeeded, failed = `{"running": {}}`, `{"terminated": {"exitCode": 0}}`, `{"terminated": {"exitCode": 1}}`
	for _, test := range []struct {
		phase, policy, list, own, state string
		want                            bool
	}{
		{"Running", "Never", "container", "", running, true},
		{"Running", "Never", "container", "", failed, false},
		{"Running", "OnFailure", "container", "", failed, true},
		{"Running", "OnFailure", "container", "", succeeded, false},
		{"Running", "Always", "container", "", succeeded, true},
		{"Failed", "Always", "container", "", `{}`, false},
		{"Running", "Always", "initContainer", "", succeeded, false},
		{"Pending", "Always", "initContainer", "", failed, true},
		{"Running", "Never", "initContainer", "Always", succeeded, true},
		{"Running", "Always", "ephemeralContainer", "", failed, false},
	} {
		pod := infoOf(t, fmt.Sprintf(`{"spec": {"restartPolicy": %[2]q, "%[3]ss": [{"name": "c", "restartPolicy": %[4]q}]},
			"status": {"phase": %[1]q, "%[3]sStatuses": [{"name": "c", "state": %[5]s}]}}`, test.phase, test.policy, test.list, test.own, test.state))
		if pod.Container("c").MayRun != test.want {
			t.Errorf("%+v: got %+v", test, pod)
		}
	}
}

func TestTheRecordKeepsWhyAPodCouldNotStart(t *testing.T) {
	inState := func(state string) podinfo.Pod {
		return infoOf(t, `{"spec": {"containers": [{"name": "c"}]}, "status": {"containerStatuses": [{"name": "c", "state": `+state+`}]}}`)
	}
	for state, want := range map[string]string{
		`{"waiting": {"reason": "ErrImagePull", "message": "not found"}}`:                    "ErrImagePull: not found",
		`{"waiting": {"reason": "ContainerCreating"}}`:                                       "",
		`{"terminated": {"exitCode": 128, "reason": "StartError", "message": "no /app"}}`:    "StartError: no /app",
		`{"terminated": {"exitCode": 1, "reason": "Error", "message": "a line of its log"}}`: "",
	} {
		deleted := inState(`{"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}`).WithEarlier(inState(state))
		if got := deleted.Container("c").Cause; got != want {
			t.Errorf("%s: got %q", state, got)
		}
	}
	if got := infoOf(t, `{"status": {"phase": "Failed", "reason": "Evicted", "message": "low on memory"}}`).Cause; got != "Evicted: low on memory" {
		t.Errorf("got %q", got)
	}
}
