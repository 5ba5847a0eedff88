package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
)

// archivedPodBytes is a block each for a pod's file, its record and its three directories.
const archivedPodBytes = 5 * 4 << 10

// archiveAgent runs on an archive of Jobs' pods, all in one namespace.
type archiveAgent struct {
	*program.Process
	pods          int
	config        string
	firstRotation time.Duration
	// queryTimes and queryCPU are in seconds. The CPU is the command's and the agent's.
	queryTimes, queryCPU []float64
}

// benchArchive compares an archive with one ten times as large.
func benchArchive(t program.T) {
	const queries = 21
	pods := countFrom(t, "PODS", 20_000)
	table("Archived pods", "First rotation", "All counted", "The start's CPU", "Peak resident")
	small, large := startOnArchive(t, pods/10), startOnArchive(t, pods)
	for i := range queries {
		for _, a := range []*archiveAgent{small, large} {
			before := program.UsageOf(t, a.PID()).CPU
			took, cpu := a.query(t, i*a.pods/queries)
			cpu += program.UsageOf(t, a.PID()).CPU - before
			a.queryTimes, a.queryCPU = append(a.queryTimes, took.Seconds()), append(a.queryCPU, cpu.Seconds())
		}
	}
	table("Archived pods", fmt.Sprint("`sweepd logs job/NAME`, median of ", queries), "Its CPU and the agent's", "Once with no agent")
	for _, a := range []*archiveAgent{small, large} {
		a.Stop(syscall.SIGTERM)
		alone, _ := a.query(t, 0)
		row(fmt.Sprint(a.pods), fmt.Sprintf("%.3f s", median(a.queryTimes)), fmt.Sprintf("%.3f s", median(a.queryCPU)), fmt.Sprintf("%.3f s", alone.Seconds()))
	}
	fmt.Println()
	atMost("seconds from the agent's start to its first rotation", large.firstRotation.Seconds(), 1)
	atMost("growth of a query's time", median(large.queryTimes)/median(small.queryTimes), 2)
	atMost("growth of a query's CPU", median(large.queryCPU)/median(small.queryCPU), 2)
}

func startOnArchive(t program.T, pods int) *archiveAgent {
	runtime, dir := embedded.Start(t, embedded.Containerd), t.TempDir()
	archiveJobs(t, dir, pods)
	// The API server does not know the embedded runtime's pod, which must not be collected.
	settings := fmt.Sprintf("containerLogMaxSize: 256Ki\ngc: {interval: 0s}\nreport: {interval: 0s}\narchive: {dir: %s, ttl: 24h}", dir)
	a := &archiveAgent{pods: pods, config: cluster.Settings(t, runtime.Settings()+settings)}
	writer, sweepd := runtime.Run(embedded.Spec{Pod: "writer"}), program.Build(t, "cmd/sweepd")
	writer.Print(256 << 10)

	start := time.Now()
	a.Process = program.Start(t, sweepd, "agent", "--config", a.config, "--node-name", cluster.Node)
	stopProfile := profile(t, fmt.Sprint("archive-", pods), a.PID())
	writer.AwaitEmpty(t)
	a.firstRotation = time.Since(start)
	program.Eventually(t, time.Minute, func() error {
		time.Sleep(200 * time.Millisecond) // Scrapes count toward the agent's CPU.
		if counted := int(a.Metric("sweepd_archive_bytes")) / archivedPodBytes; counted < pods {
			return fmt.Errorf("the agent has counted %d of %d pods", counted, pods)
		}
		return nil
	})
	counted := time.Since(start)
	time.Sleep(5 * time.Second) // For the records to be read too.
	usage := program.UsageOf(t, a.PID())
	stopProfile()
	row(fmt.Sprint(pods), fmt.Sprintf("%.2f s", a.firstRotation.Seconds()), fmt.Sprintf("%.1f s", counted.Seconds()),
		fmt.Sprintf("%.1f s", usage.CPU.Seconds()), fmt.Sprintf("%.1f MiB", mib(usage.PeakResident)))
	return a
}

func (a *archiveAgent) query(t program.T, number int) (took, cpu time.Duration) {
	job := fmt.Sprint("job-", number)
	command := exec.Command(program.Build(t, "cmd/sweepd"), "logs", "--config", a.config, "--node-name", cluster.Node, "--namespace=default", "job/"+job)
	start := time.Now()
	output, err := command.CombinedOutput()
	took = time.Since(start)
	if err != nil || !bytes.Contains(output, []byte("hello from "+job+"\n")) {
		t.Fatalf("%s printed %q: %v", job, output, err)
	}
	return took, command.ProcessState.UserTime() + command.ProcessState.SystemTime()
}

// archiveJobs writes the records itself, since the store would sync each.
func archiveJobs(t program.T, dir string, count int) {
	now := time.Now().UTC()
	program.Must(t, os.Mkdir(filepath.Join(dir, "pods-v1"), 0o700))
	packer := gzip.NewWriter(nil)
	for i := range count {
		job, uid := fmt.Sprint("job-", i), fmt.Sprintf("6f1c1d52-0d1b-4c56-9a57-%012d", i)
		pod := podinfo.Pod{
			Namespace: "default", Name: job + "-x7k2p", UID: uid, Created: now, Deleted: now, DefaultContainer: "main",
			Labels:     map[string]string{"job-name": job, "controller-uid": uid, "batch.kubernetes.io/job-name": job, "batch.kubernetes.io/controller-uid": uid},
			Owners:     []podinfo.Owner{{Kind: "Job", Name: job}},
			Containers: []podinfo.Container{{Name: "main", Runs: []podinfo.Run{{Started: now, Finished: now, ExitCode: new(0), Reason: "Completed"}}}},
		}
		name := pod.Namespace + "_" + pod.Name + "_" + pod.UID
		record, err := json.Marshal(pod)
		program.Must(t, err)
		program.Must(t, os.WriteFile(filepath.Join(dir, "pods-v1", name+".json"), record, 0o600))

		var packed bytes.Buffer
		packer.Reset(&packed)
		fmt.Fprintln(packer, now.Format(time.RFC3339Nano), "stdout F hello from", job)
		program.Must(t, packer.Close())
		run := filepath.Join(dir, "v1", name, "main", "0-ended-"+now.Format("20060102T150405.000Z"))
		program.Must(t, os.MkdirAll(run, 0o700))
		program.Must(t, os.WriteFile(filepath.Join(run, "0.log.20260101-000000_000.gz"), packed.Bytes(), 0o600))
	}
}
