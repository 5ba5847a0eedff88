package pods

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/program"
)

func TestWorkloadsAreAskedForTheirOwners(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, object, _ := strings.Cut(r.URL.Path, "/namespaces/ns/")
		references, exists := map[string]string{
			"jobs/by-hand":      `{"kind": "CronJob", "name": "report"}`,
			"cronjobs/report":   `{"kind": "ConfigMap", "name": "x"}, {"kind": "Backup", "name": "db", "controller": true}`,
			"replicasets/shop":  `{"kind": "Rollout", "name": "shop", "controller": true}`,
			"statefulsets/bare": ``,
			"daemonsets/loop":   `{"kind": "DaemonSet", "name": "loop"}`,
		}[object]
		if !exists {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprintf(w, `{"metadata": {"ownerReferences": [%s]}}`, references)
	}))
	defer server.Close()
	client, err := nodeapi.New(&rest.Config{Host: server.URL}, "node-a", slog.New(slog.DiscardHandler), nodeapi.NewMetrics(nil))
	program.Must(t, err)
	r := newRecorder(t.TempDir(), 0)
	r.options.Watch, r.options.ReadsOwners = NewWatch(client), true
	for owner, want := range map[podinfo.Owner]string{
		{Kind: "Job", Name: "by-hand"}:      "[{Job by-hand} {CronJob report} {Backup db}]",
		{Kind: "Job", Name: "deleted"}:      "[{Job deleted}]",
		{Kind: "ReplicaSet", Name: "shop"}:  "[{ReplicaSet shop} {Rollout shop}]",
		{Kind: "StatefulSet", Name: "bare"}: "[{StatefulSet bare}]",
		{Kind: "DaemonSet", Name: "loop"}:   "[" + strings.Repeat("{DaemonSet loop} ", nodeapi.MaxOwners-1) + "{DaemonSet loop}]",
	} {
		owned := pod(owner.Name)
		owned.Owners = []podinfo.Owner{owner}
		r.set(owned)
		r.askOwners(t.Context())
		r.set(owned)
		if got, err := r.Load(owned.Key()); fmt.Sprint(got.Owners) != want || err != nil {
			t.Errorf("got %v, %v; want %s", got.Owners, err, want)
		}
	}
}
