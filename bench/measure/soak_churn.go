package main

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/readers"
)

const (
	// heldLines are few, so that all the holds of a soak fit in the budgets.
	heldLines = 200
	// heldNamespace has an age limit that is longer than the soak.
	heldNamespace = "held"
)

// churn is the soak's workload: ten pods that stay, and rounds of five that come and go.
type churn struct {
	plugin  string
	started int
	// steady is the one of the ten that prints. The collector reads it throughout.
	steady    cluster.Load
	collector *readers.Reader
	// held are the deleted pods that had a hold. unheld has the numbers of lines of those that were read back.
	held   []string
	unheld map[string]int
	// incomplete counts the deleted pods that the log API did not give back whole.
	incomplete int
}

func startChurn(t program.T, plugin string) *churn {
	c := &churn{plugin: plugin, unheld: map[string]int{}}
	cluster.Kubectl(t, "create", "namespace", heldNamespace)
	cluster.Kubectl(t, "wait", "--namespace", heldNamespace, "--for=create", "serviceaccount/default")
	c.steady = cluster.Load{Name: "steady", Args: []string{"-rate=0.1", fmt.Sprint("-early=", earlyLines)}, Held: true}
	cluster.StartLoads(t, append(cluster.Loads("resident", 9), c.steady)...)
	c.collector = readers.Start(t, readers.OpenTelemetry, c.steady.Live(t), readers.Options{})
	c.collector.Await(earlyLines)
	cluster.Release(t, c.steady)
	return c
}

// round gives each of five new pods a part to play, and deletes them.
func (c *churn) round(t program.T) {
	loads := cluster.Loads(fmt.Sprint("churn-", c.started), 5, "-rate=0.5", fmt.Sprint("-early=", earlyLines))
	c.started += len(loads)
	loads[0].Args = []string{"-lines=10000", "-exit"} // It restarts, and the rule deletes it.
	loads[1].Args = []string{fmt.Sprint("-lines=", heldLines)}
	loads[1].Namespace, loads[4].Namespace = heldNamespace, heldNamespace
	restarting, held, collected, followed, readBack := loads[0], loads[1], loads[2], loads[3], loads[4]
	cluster.StartLoads(t, loads...)

	collector := readers.Start(t, readers.OpenTelemetry, collected.Live(t), readers.Options{})
	collector.Await(earlyLines)
	var delivered program.Buffer
	follow := exec.Command(c.plugin, "logs", "-f", followed.Name)
	follow.Stdout = &delivered
	cluster.Release(t, loads...)
	held.Printed(t)
	cluster.Kubectl(t, "annotate", "--namespace", heldNamespace, "pod", held.Name, "sweepd.io/log-hold=3d")
	cluster.Kubectl(t, "wait", "pod/"+followed.Name, "--for=condition=Ready", "--timeout=2m")
	follower := program.StartCommand(t, follow)

	// The pause is long enough for a file to come due.
	collector.PauseFor(3 * time.Second)
	time.Sleep(2 * time.Second)
	delivered.Await(t, "seq=")
	printed := readBack.Finish(t)

	cluster.Kubectl(t, "label", "pod", restarting.Name, "soak=done")
	cluster.DeleteLoads(t, loads[1:]...)
	cluster.Kubectl(t, "wait", "pod/"+restarting.Name, "--for=delete", "--timeout=2m")
	collector.Stop()
	follower.Stop(syscall.SIGINT)

	if !readsWhole(t, printed, c.throughLogAPI(readBack.Name)) {
		c.incomplete++
	}
	c.held, c.unheld[readBack.Name] = append(c.held, held.Name), printed
}

func (c *churn) throughLogAPI(pod string) []string {
	return []string{c.plugin, "logs", "--namespace", heldNamespace, pod}
}

// onNode leaves the bucket out, which has the held pods' lines too.
func onNode(agent chart.Pod, pod string) []string {
	return []string{"kubectl", "exec", "--namespace", chart.Namespace, agent.Name, "--", "sweepd", "logs", heldNamespace + "/" + pod}
}

// readsWhole reports whether a command prints all the lines of a pod.
func readsWhole(t program.T, count int, command []string) bool {
	output, err := program.Try("", command[0], command[1:]...)
	var tally lines.Tally
	_, _ = tally.Write([]byte(output))
	if err = errors.Join(err, tally.Whole(count)); err != nil {
		t.Logf("%s: %v", command[len(command)-1], err)
	}
	return err == nil
}

// judge checks that the features did their work all along.
func (c *churn) judge(t program.T, agent chart.Pod) {
	printed := c.steady.Finish(t)
	c.collector.Await(printed)
	// The lines of the last stall come after the newest, in a catch-up file.
	for end := time.Now().Add(time.Minute); c.collector.Missed(1, printed) > 0 && time.Now().Before(end); {
		time.Sleep(time.Second)
	}
	atMost("lines that the steady pod's collector missed", float64(c.collector.Missed(1, printed)), 0)
	atMost("deleted pods that were not read back whole", float64(c.incomplete), 0)

	// Holds and the bucket show only once the archive has dropped all else.
	program.Eventually(t, 4*time.Minute, func() error {
		runs, err := filepath.Glob("/var/log/sweepd/v1/" + heldNamespace + "_*/main/*")
		runs = slices.DeleteFunc(runs, func(run string) bool { return strings.Contains(filepath.Base(run), "-held-") })
		if len(runs) > 0 {
			return errors.New("the archive still has " + runs[0])
		}
		return err
	})
	var brokenHolds, brokenUploads int
	for _, pod := range c.held {
		if !readsWhole(t, heldLines, onNode(agent, pod)) || !readsWhole(t, heldLines, c.throughLogAPI(pod)) {
			brokenHolds++
		}
	}
	for pod, count := range c.unheld {
		if !readsWhole(t, count, c.throughLogAPI(pod)) {
			brokenUploads++
		}
	}
	atMost(fmt.Sprintf("held pods, of %d, that were not read back whole at the end", len(c.held)), float64(brokenHolds), 0)
	atMost(fmt.Sprintf("other pods, of %d, that were not read back whole from the bucket", len(c.unheld)), float64(brokenUploads), 0)
	atMost("bytes that never reached the bucket", agent.Metric(t, "sweepd_bucket_missed_bytes_total"), 0)
}
