//go:build e2e

// Package collection tests the node's collector and its report, through the chart's own service account.
package collection

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

func TestMain(m *testing.M) {
	// A kubelet that syncs often is quick to run a removed container again.
	cluster.Enter("syncFrequency: 3s\nfileCheckFrequency: 3s")
	os.Exit(m.Run())
}

const reportInterval = 2 * time.Second

func values(dryRun bool, archiveTTL time.Duration) string {
	return fmt.Sprintf(`agent: {settingsUpdate: live, config: {containerLogMaxSize: 4Mi, containerLogMaxFiles: 1000,
  gc: {interval: 1s, minAge: 1s, dryRun: %t}, report: {interval: %s}, archive: {ttl: %s}}}`, dryRun, reportInterval, archiveTTL)
}

// The steps share one node, and the pods that must survive go through all of them.
func TestCollection(t *testing.T) {
	letRunsPileUp(t)
	chart.Install(t, values(true, 0))
	agent := chart.Pods(t, chart.Agent)[0]
	survivors := startSurvivors(t)
	loud := cluster.Load{Name: "loud", Args: []string{"-rate=2"}, Held: true, Annotations: map[string]string{"sweepd.io/log-max-age": "soon"}}
	cluster.StartLoads(t, loud)

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"the doctor finds no fault in the pod", func(t *testing.T) { doctorInThePod(t, agent) }},
		{"the doctor finds a bad node's faults", doctorOnABadNode},
		{"a dry run lists and removes nothing", func(t *testing.T) { dryRun(t, agent) }},
		{"gone pods go", func(t *testing.T) { gonePodsGo(t, agent) }},
		{"starting pods are left alone", func(t *testing.T) { startingPods(t, agent) }},
		{"an exit is reported", exitIsReported},
		{"an agent writes only for its node", func(t *testing.T) { ownNodeOnly(t, agent) }},
		{"without the API server", func(t *testing.T) { apiServerStopped(t, agent, loud) }},
		{"logs pass through the archive", func(t *testing.T) { archivedFirst(t, agent) }},
		{"what pods need is untouched", func(t *testing.T) { checkSurvivors(t, agent, survivors) }},
		{"the report outlives the agent", func(t *testing.T) { reportOutlivesAgent(t, agent) }},
		{"an agent that only observes reports what it would do", observes},
		{"a stopped agent's report looks stale", reportLooksStale},
		{"the archive is removed after an uninstall", archiveIsRemoved},
		{"the report goes with the Node", reportGoesWithNode},
	} {
		if !t.Run(step.name, step.run) {
			// From the disk, since the kubelet may be down.
			t.Fatal(program.Try("", "sh", "-c", "tail -n 100 "+cluster.PodLogs+"/sweepd_*/sweepd/*.log"))
		}
	}
}

func startSurvivors(t *testing.T) []string {
	const idle = "sleep 100000"
	cluster.Apply(t, pod("default", "keep-live", fmt.Sprintf("restartPolicy: Never, initContainers: [%s], containers: [%s, %s]",
		script("init", "true"), script("finished", "true"), script("idle", idle)))+
		pod("default", "keep-waiting", "containers: [{name: main, image: localhost/absent:test, imagePullPolicy: Never}]")+
		pod("default", "crashing", "containers: ["+script("crash", "exit 1")+"]")+
		"---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: keep-job}\nspec: {template: {spec: "+spec("restartPolicy: Never, containers: ["+script("job", "true")+"]")+"}}\n")
	// A mirror cannot be made in a namespace that does not exist.
	for name, manifest := range map[string]string{
		"mirrored":   pod("default", "keep-mirrored", "initContainers: ["+script("mirrored", "true")+"], containers: ["+script("mirrored-idle", idle)+"]"),
		"unmirrored": pod("absent", "keep-unmirrored", "initContainers: ["+script("unmirrored", "true")+"], containers: ["+script("unmirrored-idle", idle)+"]"),
		"ended":      pod("absent", "keep-ended", "restartPolicy: Never, containers: ["+script("ended", "true")+"]"),
	} {
		program.Must(t, os.WriteFile(filepath.Join(cluster.Dir(), "manifests", name+".yaml"), []byte(manifest), 0o644))
	}
	return awaitTraces(t, "keep-", map[string]int{" exited": 6, " running": 3, " ready": 4, " stopped": 2, "/containers/": 9})
}

func checkSurvivors(t *testing.T, agent chart.Pod, before []string) {
	agent.AwaitMetric(t, 1, "sweepd_gc_deleted_total", `kind="Container"`, `reason="superseded"`)
	awaitOutput(t, "job\n", "logs", "job/keep-job")
	awaitOutput(t, "init\n", "logs", "keep-live", "--container=init")
	awaitOutput(t, "finished\n", "logs", "keep-live", "--container=finished")
	awaitOutput(t, "mirrored\n", "logs", "keep-mirrored-node-a", "--container=mirrored")
	awaitOutput(t, "crash\n", "logs", "crashing", "--previous")
	if diff := cmp.Diff(before, traces(t, "keep-")); diff != "" {
		t.Error(diff)
	}
	for _, container := range []string{"init", "finished", "job", "mirrored", "unmirrored", "ended"} {
		if runs := runsOf(container); runs != 1 {
			t.Errorf("%s ran %d times", container, runs)
		}
	}
}

func dryRun(t *testing.T, agent chart.Pod) {
	if table := chart.Kubectl(t, "exec", agent.Name, "--", "sweepd", "gc", "--dry-run"); !strings.Contains(table, "newest_run") {
		t.Errorf("in the pod, sweepd gc prints:\n%s", table)
	}
	before := abandon(t, "dry")
	awaitReport(t, func(r nodeapi.Report) bool {
		listed := slices.DeleteFunc(r.Status.StaleObjects, func(o nodeapi.StaleObject) bool { return !strings.HasPrefix(o.Pod, "dry") || o.Reason != "dry_run" })
		return r.Status.DryRun && len(listed) == 12
	})
	awaitPasses(t, agent, 3)

	type finding struct {
		Kind, Pod, Name, Reason string
		Bytes                   int64
		Delete                  bool
	}
	var findings []finding
	program.Must(t, json.Unmarshal([]byte(program.Run(t, program.Build(t, "cmd/sweepd"), "gc", "--dry-run", "-o", "json",
		"--config", cluster.Settings(t, "gc: {minAge: 1s}"))), &findings))
	going := slices.DeleteFunc(findings, func(f finding) bool { return !f.Delete || f.Pod == "crashing" })
	if len(going) != 12 || going[2].Kind != "LogDirectory" || going[2].Bytes == 0 {
		t.Errorf("sweepd gc would remove %+v", going)
	}
	if diff := cmp.Diff(before, traces(t, "dry")); diff != "" || agent.Metric(t, "sweepd_gc_deleted_total") != 0 {
		t.Errorf("the dry run removed something:\n%s", diff)
	}
}

func gonePodsGo(t *testing.T, agent chart.Pod) {
	chart.Install(t, values(false, 0))
	agent.AwaitMetric(t, 1, "sweepd_config_reloads_total", `result="applied"`)
	awaitNoTrace(t, "dry")
	want := removals(t, agent)
	abandon(t, "gone")
	crashed := namedRuns(t, "crashing")
	awaitNoTrace(t, "gone")
	awaitPasses(t, agent, 2)
	// Only now, with the kubelet stopped, can nobody else have removed a run.
	if diff := cmp.Diff(crashed, namedRuns(t, "crashing")); diff != "" || len(crashed) == 0 {
		t.Errorf("the crashing pod had the runs %q:\n%s", crashed, diff)
	}
	for i := range want {
		want[i] += 3
	}
	if got := removals(t, agent); got != want {
		t.Errorf("containers, sandboxes, directories and links count %v, want %v", got, want)
	}
	awaitReport(t, func(r nodeapi.Report) bool {
		return r.Status.Totals.CollectedObjects >= 12 && r.Status.Totals.ReclaimedBytes > 0
	})
	awaitOutput(t, "LeftoversCollected", "describe", "node", cluster.Node)
	awaitOutput(t, "InvalidLogAnnotation", "describe", "pod", "loud")
}

// removals counts the containers, sandboxes, directories and links of gone pods, once a whole pass has left them unchanged.
func removals(t *testing.T, agent chart.Pod) [4]float64 {
	counts := [4]float64{-1}
	program.Eventually(t, 2*time.Minute, func() error {
		awaitPasses(t, agent, 1)
		page, err := program.Get(agent.URL + "/metrics")
		deleted := func(labels ...string) float64 { return program.Sum(page, "sweepd_gc_deleted_total", labels...) }
		before := counts
		counts = [4]float64{
			deleted(`kind="Container"`, `reason="pod_gone"`), deleted(`kind="Sandbox"`), deleted(`kind="LogDirectory"`),
			deleted(`kind="LogLink"`) - deleted(`kind="LogRun"`), // Each old run of the crashing pod takes its link along.
		}
		if err == nil && counts != before {
			err = fmt.Errorf("the counts went from %v to %v", before, counts)
		}
		return err
	})
	return counts
}

func startingPods(t *testing.T, agent chart.Pod) {
	var manifest string
	for _, name := range []string{"new-a", "new-b", "new-c"} {
		manifest += pod("default", name, fmt.Sprintf("initContainers: [%s], containers: [%s]", script(name, "sleep 2"), script("main", "sleep 100000")))
	}
	cluster.Apply(t, manifest)
	before := awaitTraces(t, "new-", map[string]int{" exited": 3, " running": 3, "/0.log": 6, "/containers/": 6})
	awaitPasses(t, agent, 3)
	if diff := cmp.Diff(before, traces(t, "new-")); diff != "" || runsOf("new-a")+runsOf("new-b")+runsOf("new-c") != 3 {
		t.Errorf("a starting pod was disturbed:\n%s", diff)
	}
}

func exitIsReported(t *testing.T) {
	cluster.Apply(t, pod("default", "three", "restartPolicy: Never, containers: ["+script("three", "exit 3")+"]"))
	var entry nodeapi.FinishedContainer
	report := awaitReport(t, func(r nodeapi.Report) bool {
		return slices.ContainsFunc(r.Status.FinishedContainers, func(c nodeapi.FinishedContainer) bool {
			entry = c
			return c.Pod == "three"
		})
	})
	t.Logf("reported %s after the exit, in whole seconds, at an interval of %s", report.Status.UpdatedAt.Sub(entry.FinishedAt), reportInterval)
	if entry.Namespace != "default" || entry.Container != "three" || entry.ExitCode != 3 || entry.Reason != "Error" || entry.LogBytes == 0 {
		t.Errorf("%+v", entry)
	}
	table := cluster.Kubectl(t, "get", "nodereports", "--output=wide")
	// LOUD is empty, since no container floods its log.
	if header, row, _ := strings.Cut(table, "\n"); len(strings.Fields(row)) != len(strings.Fields(header))-1 {
		t.Errorf("a column is empty:\n%s", table)
	}
	t.Log("\n" + table)
}

func ownNodeOnly(t *testing.T, agent chart.Pod) {
	const (
		report = `{"apiVersion": "sweepd.io/v1alpha1", "kind": "NodeReport", "metadata": {"name": %q, "resourceVersion": %q}}`
		event  = `{"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e", "namespace": "default"}, "source": {"host": %q}}`
	)
	bound := chart.Kubectl(t, "create", "token", chart.Release, "--bound-object-kind=Pod", "--bound-object-name", agent.Name)
	unbound := chart.Kubectl(t, "create", "token", chart.Release)
	cluster.Apply(t, fmt.Sprintf(report, "node-b", ""))
	version := cluster.Kubectl(t, "get", "nodereport", "node-b", "--output=jsonpath={.metadata.resourceVersion}")
	for _, test := range []struct{ token, verb, object, want string }{
		{bound, "create", fmt.Sprintf(event, cluster.Node), "<nil>"},
		{bound, "create", fmt.Sprintf(event, "node-b"), "only for the node"},
		{bound, "create", fmt.Sprintf(report, "node-c", ""), "only for the node"},
		{bound, "replace", fmt.Sprintf(report, "node-b", version), "only for the node"},
		{unbound, "create", fmt.Sprintf(report, "node-c", ""), "only for the node"},
		{bound, "delete", fmt.Sprintf(report, "node-b", ""), "cannot delete"},
	} {
		_, err := program.Try(test.object, "kubectl", "--token", strings.TrimSpace(test.token), test.verb, "--filename=-")
		if got := strings.ReplaceAll(fmt.Sprint(err), strings.TrimSpace(test.token), "TOKEN"); !strings.Contains(got, test.want) {
			t.Errorf("%s %s: %s", test.verb, test.object, got)
		}
	}
}

func apiServerStopped(t *testing.T, agent chart.Pod, loud cluster.Load) {
	cluster.Stop(t, "kubelet") // It would rotate and collect too.
	cluster.Stop(t, "kube-apiserver")
	agent.AwaitMetric(t, 1, "sweepd_agent_api_problem", `reason="unavailable"`)
	orphan := filepath.Join(cluster.PodLogs, "default_orphan_6f1c1d52-0d1b-4c56-9a57-1f0f3b7a9e01", "main")
	program.Must(t, os.MkdirAll(orphan, 0o755))
	program.Must(t, os.WriteFile(filepath.Join(orphan, "0.log"), []byte("\n"), 0o644))
	before := slices.Concat(traces(t, "orphan"), traces(t, "three"), traces(t, "keep-"))

	cluster.Release(t, loud)
	agent.AwaitMetric(t, 3, "sweepd_rotations_total")
	awaitPasses(t, agent, 2)
	files := lines.AwaitWhole(t, lines.Read, loud.Live(t), loud.Finish(t)).Files
	if largest, _ := lines.Ratios(4<<20, files); largest > 1 {
		t.Errorf("the files are %+v", files)
	}
	if diff := cmp.Diff(before, slices.Concat(traces(t, "orphan"), traces(t, "three"), traces(t, "keep-"))); diff != "" {
		t.Error(diff)
	}
	cluster.Start(t, "kube-apiserver")
	awaitNoTrace(t, "orphan")
}

func archivedFirst(t *testing.T, agent chart.Pod) {
	chart.Install(t, values(false, time.Hour))
	agent.AwaitMetric(t, 2, "sweepd_config_reloads_total", `result="applied"`)
	abandon(t, "saved")
	awaitNoTrace(t, "saved")
	cluster.Start(t, "kubelet")
	awaitOutput(t, "saved-a\n", "--namespace", chart.Namespace, "exec", agent.Name, "--", "sweepd", "logs", "default/saved-a")
}

func reportOutlivesAgent(t *testing.T, agent chart.Pod) {
	collected := int64(agent.Metric(t, "sweepd_gc_deleted_total"))
	before := awaitReport(t, func(r nodeapi.Report) bool { return r.Status.Totals.CollectedObjects >= collected })
	chart.Kubectl(t, "delete", "pod", agent.Name)
	restarted := time.Now()
	chart.AwaitRollout(t)
	after := awaitReport(t, func(r nodeapi.Report) bool {
		// The old agent's last write has every condition unknown.
		return r.Status.UpdatedAt.After(restarted.Add(-time.Second)) && r.Metadata.Generation > before.Metadata.Generation &&
			meta.IsStatusConditionTrue(r.Status.Conditions, "RotationHealthy")
	})
	if after.Metadata.UID != before.Metadata.UID || after.Status.Totals.CollectedObjects < collected {
		t.Errorf("the report was %+v and is %+v", before.Status.Totals, after.Status.Totals)
	}
}

func observes(t *testing.T) {
	chart.Install(t, "agent: {config: {observeOnly: true, containerLogMaxSize: 1Ki, containerLogMaxFiles: 2, report: {interval: 1s}}}")
	awaitReport(t, func(r nodeapi.Report) bool { return r.Status.Observed != nil })
	before := traces(t, "loud")
	cluster.Apply(t, pod("default", "wordy", "containers: ["+script("wordy", "seq 10000; sleep 100000")+"]"))
	report := awaitReport(t, func(r nodeapi.Report) bool {
		observed := r.Status.Observed
		return observed != nil && slices.ContainsFunc(observed.Containers, func(c nodeapi.ObservedContainer) bool {
			return c.Pod == "wordy" && c.LimitBytes == 1024 && c.LargestFileBytes > 100*1024
		})
	})
	if observed := report.Status.Observed; observed.ContainersOverLimit == 0 || observed.LargestFilePercent < 10000 || !report.Status.DryRun {
		t.Errorf("%+v", report.Status)
	}
	if diff := cmp.Diff(before, traces(t, "loud")); diff != "" || strings.Contains(strings.Join(traces(t, "wordy"), ""), "0.log.") {
		t.Errorf("files were rotated or dropped: %s\n%s", traces(t, "wordy"), diff)
	}
}

func reportLooksStale(t *testing.T) {
	chart.Kubectl(t, "patch", "daemonset", chart.Release, "--patch", `{"spec": {"template": {"spec": {"nodeSelector": {"pool": "none"}}}}}`)
	awaitOutput(t, "AgentStopped", "get", "nodereports", cluster.Node)
	awaitReport(t, func(r nodeapi.Report) bool { return r.Status.FreshUntil.Before(time.Now()) })
}

func reportGoesWithNode(t *testing.T) {
	cluster.Kubectl(t, "delete", "node", cluster.Node)
	cluster.Kubectl(t, "wait", "--for=delete", "--timeout=2m", "nodereport/"+cluster.Node)
	cluster.ConfigureKubelet(t, "") // It registers the Node again, which the last pods need in order to go.
}
