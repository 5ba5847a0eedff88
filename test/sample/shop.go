package sample

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/sweepd/sweepd/agent"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/pause"
	lognode "github.com/sweepd/sweepd/logapi/node"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

// Shop is the namespace of OpenShop's workloads.
const Shop = "shop"

// The shop's database fails for a while, which kills one of its pods. These are ages at the start.
const historyAge, troubleStart, troubleEnd = 70 * time.Minute, 23 * time.Minute, 14 * time.Minute

// workload is a pod of the shop, and what it writes.
type workload struct {
	pod, kind, owner string
	perSecond        float64
	line             func(random *rand.Rand, inTrouble bool) string
	// born and died are ages at the start. Zero is the history's start, and never.
	born, died time.Duration
	exitCode   int
	reason     string
}

var workloads = []workload{
	{pod: "checkout-7d9f6c-x2kqp", kind: "Deployment", owner: "checkout", perSecond: 1.1, line: checkoutLine},
	{pod: "checkout-7d9f6c-m8wzn", kind: "Deployment", owner: "checkout", perSecond: 1.1, line: checkoutLine, died: 18 * time.Minute, exitCode: 137, reason: "OOMKilled"},
	{pod: "checkout-7d9f6c-r5tvd", kind: "Deployment", owner: "checkout", perSecond: 1.1, line: checkoutLine, born: 17 * time.Minute},
	{pod: "storefront-58b4d-h7njs", kind: "Deployment", owner: "storefront", perSecond: 1.2, line: storefrontLine},
	{pod: "storefront-58b4d-q4lcw", kind: "Deployment", owner: "storefront", perSecond: 0.8, line: storefrontLine},
	{pod: "postgres-0", kind: "StatefulSet", owner: "postgres", perSecond: 0.3, line: databaseLine},
	{pod: "invoices-29381-zt6bf", kind: "CronJob", owner: "invoices", perSecond: 3, line: invoiceLine, born: 47 * time.Minute, died: 44 * time.Minute, reason: "Completed"},
	{pod: "invoices-29411-c9gkd", kind: "CronJob", owner: "invoices", perSecond: 3, line: invoiceLine, born: 17 * time.Minute, died: 16 * time.Minute, exitCode: 1, reason: "Error"},
}

// OpenShop starts a real agent, a slow collector, and pods that have an hour of history and write on. Those that have ended are deleted.
func (n *Node) OpenShop() {
	n.t.Helper()
	ctx, stop := context.WithCancel(context.Background())
	var writers sync.WaitGroup
	n.t.Cleanup(writers.Wait)
	n.t.Cleanup(stop)

	now := time.Now()
	containers := make([]*Container, len(workloads))
	for i, w := range workloads {
		random := rand.New(rand.NewPCG(1, uint64(i)))
		containers[i] = n.Run(Pod{
			Namespace: Shop, Name: w.pod, Container: w.owner, Owner: podinfo.Owner{Kind: w.kind, Name: w.owner},
			Labels: map[string]string{"app": w.owner}, History: w.history(random, now),
		})
		if w.died == 0 {
			writers.Go(func() {
				for pause.For(ctx, w.nextPause(random)) {
					containers[i].Println(w.line(random, false))
				}
			})
		}
	}

	const settings = "archive: {dir: %s, ttl: %s}\ngc: {interval: 0s}\nreport: {interval: 0s}"
	cluster.StartAgent(n.t, n.runtime.Settings()+fmt.Sprintf(settings, n.archiveDir, archiveTTL))
	n.Rates = func() map[logdir.Container]lognode.Watched { return agent.AskAgent(n.runtime.PodLogs) }
	n.collectSlowly(ctx, &writers, containers[0].Path)
	for i, w := range workloads {
		if w.died > 0 {
			containers[i].End(w.exitCode, w.reason, now.Add(-w.died))
			containers[i].delete()
		}
	}
}

func (w workload) nextPause(random *rand.Rand) time.Duration {
	return time.Duration(random.ExpFloat64() / w.perSecond * float64(time.Second))
}

func (w workload) history(random *rand.Rand, now time.Time) (lines []Line) {
	age := historyAge
	if w.born > 0 {
		age = w.born
	}
	for age > w.died {
		inTrouble := age < troubleStart && age > troubleEnd
		lines = append(lines, Line{Time: now.Add(-age), Text: w.line(random, inTrouble)})
		if inTrouble {
			age -= w.nextPause(random) * 2 / 3 // Clients retry.
		} else {
			age -= w.nextPause(random)
		}
	}
	return lines
}

// delete removes the pod as the kubelet would, once the agent has archived its log.
func (c *Container) delete() {
	n := c.node
	program.Eventually(n.t, time.Minute, func() error {
		runs, err := n.Files.Archive.Runs(logdir.Container{Pod: cri.Pod(c.pod.Key()), Name: c.pod.DefaultContainer})
		if len(runs) == 0 || runs[0].Live == nil { // The directory comes before the link.
			return errors.Join(err, fmt.Errorf("the archive lacks %s", c.pod.Name))
		}
		return nil
	})
	n.runtime.DeletePod(c.Container)
	c.pod.Deleted = c.pod.Containers[0].Runs[0].Finished
	n.records.put(c.pod)
}

// collectSlowly has tail read a log from its start, into a pipe that takes a kibibyte a second.
func (n *Node) collectSlowly(ctx context.Context, group *sync.WaitGroup, path string) {
	output, input, err := os.Pipe()
	program.Must(n.t, err)
	defer input.Close()
	tail := exec.Command("tail", "-n", "+1", "-F", path)
	tail.Stdout = input
	program.StartCommand(n.t, tail)
	group.Go(func() {
		defer output.Close()
		for pause.For(ctx, time.Second) {
			_, _ = io.CopyN(io.Discard, output, 1<<10) // It fails once tail has ended.
		}
	})
}
