package nodeapi

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sweepd/sweepd/test/program"
)

func TestPodsLimitsArePassedOnWhenTheyChange(t *testing.T) {
	var pod podJSON
	program.Must(t, json.Unmarshal([]byte(`{
	  "metadata": {"namespace": "ns", "name": "web", "uid": "u", "annotations": {"sweepd.io/log-hold": "3d", "other": "x"}},
	  "spec": {
	    "initContainers": [
	      {"name": "sidecar", "restartPolicy": "Always", "resources": {"limits": {"ephemeral-storage": "1k"}}},
	      {"name": "init", "resources": {"limits": {"ephemeral-storage": "3k"}}}],
	    "containers": [{"name": "app", "resources": {"limits": {"ephemeral-storage": "2k", "cpu": "1"}}}, {"name": "free"}]}}`), &pod))
	var told []PodLimits
	store := podStore{onLimits: func(pods PodLimits) { told = append(told, pods) }}
	program.Must(t, store.Replace(nil, ""))
	program.Must(t, store.Add(&pod))
	program.Must(t, store.Update(&pod))

	want := []PodLimits{{}, {{Namespace: "ns", Name: "web", UID: "u"}: {
		Annotations: map[string]string{"sweepd.io/log-hold": "3d"}, StorageLimit: 4000,
		ContainerStorageLimits: map[string]int64{"sidecar": 1000, "init": 3000, "app": 2000, "free": 0},
	}}}
	if diff := cmp.Diff(want, told); diff != "" {
		t.Error(diff)
	}
}
