//go:build e2e

package logapi

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

func wantMatch(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("no %s in:\n%s", pattern, text)
	}
}

func testDeletedJob(t *testing.T) {
	u := newTenant(t, "batch")
	job := func(script string) string {
		return "{backoffLimit: 0, template: {spec: " + podSpec(cluster.SecondNode, "Never", script) + "}}"
	}
	u.apply("{apiVersion: batch/v1, kind: Job, metadata: {name: nightly}, spec: " + job("echo starting; sleep 0.1; echo no disk >&2; exit 3") + "}")
	u.apply("{apiVersion: batch/v1, kind: CronJob, metadata: {name: report}, spec: {schedule: '@yearly', suspend: true, jobTemplate: {spec: " + job("echo by hand") + "}}}")
	u.kubectl("create", "job", "manual", "--from=cronjob/report")
	u.kubectl("wait", "job/nightly", "--for=condition=Failed", "--timeout="+patience.String())
	u.await("by hand", "logs cj/report")
	wantMatch(t, u.prints("no disk\n", "logs job/nightly -f --tail 1 -o raw").stderr, "nightly: BackoffLimitExceeded")
	u.kubectl("delete", "jobs,cronjobs", "--all", "--cascade=foreground")
	awaitRemoved(t, u.namespace)

	wantMatch(t, u.await("no disk", "logs job/nightly").stdout, `^\[pod/nightly-\w+/main\] starting\n\[pod/nightly-\w+/main\] no disk\n$`)
	u.prints("by hand\n", "logs cronjob/report -o raw")
	u.prints("no disk\n", "logs -l job-name=nightly --tail 1 --prefix=false")
	pods := u.await("Deleted", "pods").stdout
	wantMatch(t, pods, `NAME +STATUS +OWNER +NODE +RESTARTS +ENDED +EXIT +REASON +LOGS\n`)
	wantMatch(t, pods, `nightly-\w+ +Deleted +job/nightly +node-b +0 +20\d\d-\S+Z +3 +Error +\d+B\n`)
	wantMatch(t, pods, `manual-\w+ +Deleted +cronjob/report +node-b +0 +20\d\d-\S+Z +0 +Completed `)
	u.fails(1, "no pod of job/weekly in the namespace batch has logs; the archive keeps a deleted pod's logs for 1h", "logs job/weekly")

	completions := program.Run(t, "kubectl-sweepd", "__complete", "logs", "--node-timeout=1m", "-n", u.namespace, "job/n")
	if completions != "job/nightly\n:4\n" {
		t.Errorf("the completions of job/n are %q", completions)
	}
}

func testDeployment(t *testing.T) {
	u := newTenant(t, "shop")
	deploy := func(node string) {
		spec := podSpec(node, "Always", "while :; do echo fine; echo timeout; sleep 0.2; done")
		u.apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {minReadySeconds: 2, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: ` + spec + "}}}")
		u.kubectl("rollout", "status", "deploy/web", "--timeout="+patience.String())
	}
	deploy(cluster.Node)
	deploy(cluster.SecondNode)
	u.await("Deleted", "pods deploy/web")

	lines := decodeLines(t, u.await("timeout", "logs deploy/web --since 1h --grep timeout -o json").stdout)
	var nodes []string
	for _, line := range lines {
		if nodes = append(nodes, line.Node); line.Message != "timeout" {
			t.Fatalf("--grep let %+v through", line)
		}
	}
	// The two replicas ran side by side for seconds.
	if turns := slices.Compact(nodes); len(turns) < 4 || turns[0] != cluster.Node {
		t.Errorf("the nodes' lines come in the order %s", turns)
	}
	if !slices.IsSortedFunc(lines, func(a, b jsonLine) int { return a.Time.Compare(b.Time) }) {
		t.Errorf("not merged by time: %+v", lines)
	}
	at := lines[len(lines)/2].Time.Format("2006-01-02T15:04:05.999999999Z")
	u.prints("timeout\n", "logs deploy/web -o raw -e fine --since-time "+at+" --until-time "+at)

	u.kubectl("expose", "deploy/web", "--port=80")
	u.prints("timeout\ntimeout\n", "logs svc/web -o raw -i timeout --tail 1")
	program.Eventually(t, patience, func() error {
		const loudestFirst = `^POD +CONTAINER +NODE +RATE +LOUD +FILES +ON DISK +HISTORY +READERS +LAG\nweb-\S+ +main +node-b +[1-9]\S*/s +- +1 +\S+ +\w+s? +\S+ +\S+\nweb-\S+ +main +node-a +`
		if r := u.try("top"); r.status != 0 || !regexp.MustCompile(loudestFirst).MatchString(r.stdout) {
			return fmt.Errorf("top: %+v", r)
		}
		return nil
	})
	wantMatch(t, user{T: t}.await("shop", "top -A --by namespace").stdout, `(?m)^sweepd +\S+/s +- +\d+ `)

	follower := program.Start(t, "kubectl", "logs", "--namespace", u.namespace, "--follow", "deploy/web")
	wantMatch(t, u.await(" kubelet ", "top").stdout, `node-b .* kubelet +\d\S*\n`)
	follower.Stop(syscall.SIGKILL)

	// A reader that has had enough ends the command, without a word.
	pipeline := fmt.Sprintf("kubectl sweepd logs deploy/web -f -o raw -n shop --node-timeout=1m --token=%s 2>&3 | head -n 1", u.token)
	if got := program.Run(t, "timeout", "180", "sh", "-c", "exec 3>&1; "+pipeline); got != "fine\n" {
		t.Errorf("with a closed pipe, got %q", got)
	}
}

func testFollowing(t *testing.T) {
	const count = 6000
	u := newTenant(t, "follow")
	follower, out := u.start("logs -l app=web -f -o json")
	follower.Log.Await(t, "waiting for one")

	// The first run fills its file three times and fails. Its successor stays.
	script := fmt.Sprintf(`if [ -e /state/ran ]; then echo again; exec sleep 1000; fi; touch /state/ran
for i in $(seq 200 200 %d); do seq $((i - 199)) $i | sed 's/$/ %s/'; sleep 0.3; done; exit 1`, count, strings.Repeat("x", 100))
	u.startPod("name: old, labels: {app: web}, annotations: {sweepd.io/log-max-size: 256Ki}", cluster.Node, strings.ReplaceAll(script, "$(", "$$("))
	u.startPod("name: other, labels: {app: db}", cluster.Node, "echo unwanted; sleep 1000")
	awaitText(t, out, `"again"`)
	u.startPod("name: new, labels: {app: web}", cluster.SecondNode, "echo hello; sleep 1000")
	awaitText(t, out, `"hello"`)
	if status := follower.Stop(syscall.SIGINT); status != 0 {
		t.Errorf("exit status %d: %s", status, &follower.Log)
	}

	var got, want []string
	for _, line := range decodeLines(t, out.String()) {
		got = append(got, line.Pod+" "+strings.Fields(line.Message)[0])
	}
	for i := range count {
		want = append(want, fmt.Sprint("old ", i+1))
	}
	// The two runs are two streams, so one that lags may be overtaken.
	got = slices.DeleteFunc(got, func(line string) bool { return line == "old again" || line == "new hello" })
	if all := strings.Count(out.String(), "\n"); !slices.Equal(got, want) || all != count+2 {
		t.Errorf("got %d lines, want 1 to %d and two more; it said: %s", all, count, &follower.Log)
	}
	if rotated, _ := filepath.Glob(cluster.PodLogs + "/follow_old_*/main/0.log.*"); len(rotated) == 0 {
		t.Error("the log was never rotated")
	}
}

func awaitText(t *testing.T, out *program.Buffer, text string) {
	t.Helper()
	program.Eventually(t, patience, func() error {
		if got := out.String(); !strings.Contains(got, text) {
			return fmt.Errorf("no %s after: %s", text, got[max(len(got)-500, 0):])
		}
		return nil
	})
}

func testContainersAndRuns(t *testing.T) {
	u := newTenant(t, "choice")
	u.apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: trio, annotations: {kubectl.kubernetes.io/default-container: app}},
  spec: {nodeName: node-a, terminationGracePeriodSeconds: 1, volumes: [{name: state, emptyDir: {}}],
    initContainers: [{name: setup, image: %[1]s, command: [echo, prepared]}],
    containers: [{name: proxy, image: %[1]s, command: [sh, -c, "echo proxying; sleep 1000"]},
      {name: app, image: %[1]s, volumeMounts: [{name: state, mountPath: /state}],
       command: [sh, -c, "[ -e /state/ran ] && echo second && sleep 1000; touch /state/ran; echo first; exit 7"]}]}}`, cluster.Busybox))
	u.await("second", "logs trio")
	u.kubectl("wait", "pod/trio", "--for=condition=Ready", "--timeout="+patience.String())
	wantMatch(t, u.await("Running", "pods trio").stdout, `trio +Running +- +node-a +1 +\S+ +7 +Error `)

	r := u.prints(u.kubectl("logs", "trio"), "logs trio")
	wantMatch(t, r.stderr, `Defaulted container "app" out of: setup, proxy, app`)
	u.prints(u.kubectl("logs", "trio", "--previous"), "logs po/trio -p")
	u.prints("first\nsecond\n", "logs trio --all-runs")
	u.prints("proxying\n", "logs trio proxy")
	u.prints("[pod/trio/setup] prepared\n[pod/trio/app] second\n", "logs trio -E proxy")
	u.prints("sec", "logs trio --limit-bytes 3")
	u.fails(2, "pod trio has no container db; choose one with -c: setup, proxy, app", "logs trio -c db")
	u.fails(2, "-s is --server, as in kubectl; write --since 1h", "logs trio -s 1h")

	onNode := []string{"exec", firstAgent(t).Name, "--namespace=sweepd", "--", "sweepd", "logs"}
	if got := cluster.Kubectl(t, append(onNode, "choice/trio")...); got != "second\n" {
		t.Errorf("sweepd logs gives %q", got)
	}
}

func testDroppedLines(t *testing.T) {
	u := newTenant(t, "loud")
	script := fmt.Sprintf("for i in 1 2 3 4 5 6 7 8; do yes %s | head -n 3000; sleep 1; done; echo last; sleep 1000", strings.Repeat("x", 100))
	u.startPod(`name: loud, annotations: {sweepd.io/log-max-size: 256Ki, sweepd.io/log-max-files: "2"}`, cluster.SecondNode, script)
	u.await("last", "logs loud --tail 1")
	program.Eventually(t, patience, func() error {
		r := u.try("logs loud --grep last")
		if r.status != 0 || r.stdout != "last\n" || !strings.Contains(r.stderr, "loud/loud/main: a limit has dropped the lines of run 0 from before 20") {
			return fmt.Errorf("%+v", r)
		}
		return nil
	})
	if r := u.prints("last\n", "logs loud --tail 1"); r.stderr != "" {
		t.Errorf("the tail is all there, and it said: %s", r.stderr)
	}

	// The archive knows it too.
	u.kubectl("delete", "pod", "loud")
	awaitRemoved(t, u.namespace)
	wantMatch(t, u.prints("last\n", "logs loud --grep last").stderr, "a limit has dropped the lines of run 0")
	_, tab := u.openPage("?ns=loud&since=all")
	tab.Await(".row", "last")
	tab.Await("#notes", "a limit has dropped the lines of run 0")
}

// awaitRemoved waits until the second node's kubelet has removed a namespace's logs.
func awaitRemoved(t *testing.T, namespace string) {
	t.Helper()
	program.Eventually(t, patience, func() error {
		if left, _ := filepath.Glob(cluster.Path(cluster.SecondNode, cluster.PodLogs+"/"+namespace+"_*")); len(left) > 0 {
			return fmt.Errorf("the kubelet still has %s", left)
		}
		return nil
	})
}

func testDoctor(t *testing.T) {
	newTenant(t, "curious").fails(1, "cannot list nodereports of the cluster", "doctor")
	r := user{T: t}.try("doctor -o json")
	wantMatch(t, r.stdout, `(?s)"node": "node-a".*"check": "runtime",\s+"severity": "ok".*"node": "node-b".*"check": "runtime"`)
	wantMatch(t, user{T: t}.try("doctor").stdout, `Nodes: (2 healthy, 0|1 healthy, 1|0 healthy, 2) with warnings, 0 with faults, 0 not checked\n$`)
}
