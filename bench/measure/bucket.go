package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/s3"
)

// benchRoot is where a cluster called bench keeps its objects.
const benchRoot = "sweepd/v1/bench/"

// benchBucket measures the agent as the chart installs it, with many quiet pods and four loud ones.
func benchBucket(t program.T) {
	span := runLength(t, time.Minute)
	server := s3.StartInCluster(t)
	chart.Install(t, fmt.Sprintf(`{bucket: {url: "s3://%s/sweepd", endpoint: %q, cluster: bench}, agent: {extraEnv: [
  {name: AWS_ACCESS_KEY_ID, value: %s}, {name: AWS_SECRET_ACCESS_KEY, value: %s}]}}`, s3.Bucket, server.Endpoint, s3.Writer.ID, s3.Writer.Secret))
	agent := chart.Pods(t, chart.Agent)[0]
	pid := agent.PID(t)
	quiet := cluster.Loads("quiet", countFrom(t, "PODS", 40), "-per-second=10")
	loud := cluster.Loads("loud", 4, "-rate=6", "-for="+span.String())
	loads := slices.Concat(quiet, loud)
	cluster.StartLoads(t, loads...)
	awaitUploaded(t, agent)

	server.TakeCounts()
	stopProfile := profile(t, "bucket", pid)
	start, before := time.Now(), program.UsageOf(t, pid)
	cluster.Release(t, loads...)
	printed := map[string]int{}
	for _, load := range loud {
		printed[load.Name] = load.Printed(t)
	}
	for _, load := range quiet {
		printed[load.Name] = load.Finish(t)
	}
	awaitUploaded(t, agent)
	after, took, puts := program.UsageOf(t, pid), time.Since(start), server.TakeCounts().Puts
	stopProfile()

	packs, err := server.Packs(benchRoot)
	program.Must(t, err)
	var stored, written int64
	for _, pack := range packs {
		stored += int64(len(pack.Content))
	}
	for name, count := range printed {
		found, err := packs.Of(name)
		program.Must(t, err)
		program.Must(t, found.Whole(count))
		written += found.Bytes
	}
	cpu := (after.CPU - before.CPU).Seconds()
	table("Lines, all found", "Stored", "In", "PUTs", "CPU s", "Peak resident")
	row(fmt.Sprintf("%.0f MiB", mib(written)), fmt.Sprintf("%.0f MiB", mib(stored)), took.Round(time.Second).String(), fmt.Sprint(puts),
		fmt.Sprintf("%.1f", cpu), fmt.Sprintf("%.1f MiB", mib(after.PeakResident)))
	fmt.Println()
	atLeast("MiB/s that the pods wrote", mib(written)/span.Seconds(), 23.5)
	atMost("CPU s per GiB, rotation included", cpu/(mib(written)/1024), 12)
	atMost("stored bytes over the lines'", float64(stored)/float64(written), 0.25)
	atMost("PUTs a minute", float64(puts)/took.Minutes(), 3)
	atMost("peak resident MiB", mib(after.PeakResident), 64)
}

// awaitUploaded waits until the bucket has all that is written by now.
func awaitUploaded(t program.T, agent chart.Pod) {
	start := time.Now()
	for time.Sleep(time.Second); agent.Metric(t, "sweepd_bucket_lag_seconds") >= time.Since(start).Seconds()-1; {
		if time.Since(start) > 2*time.Minute {
			t.Fatalf("the lines are not in the bucket after two minutes")
		}
		time.Sleep(time.Second)
	}
}

// killInUploads kills each agent just before, during or just after the arrival of its first pack.
func killInUploads(t program.T, server *s3.Server, config string, count int) {
	const latency = 100 * time.Millisecond
	server.Delay(latency)
	defer server.Delay(0)
	random := rand.New(rand.NewPCG(1, 2))
	for range count {
		agent := cluster.LaunchAgent(t, config, s3.Writer.Env()...)
		server.AwaitPut(t)
		time.Sleep(time.Duration(random.Int64N(int64(3 * latency))))
		agent.Stop(syscall.SIGKILL)
	}
}

// benchOutage has one container write through kills, a bucket that is down, and one that fails now and then.
func benchOutage(t program.T) {
	server := s3.StartInCluster(t)
	config := cluster.Settings(t, fmt.Sprintf("archive: {dir: %s}\nbucket: {url: \"s3://%s/sweepd\", endpoint: %q, cluster: bench, flushInterval: 1s}",
		t.TempDir(), s3.Bucket, server.Endpoint))
	load := cluster.Loads("steady", 1, "-rate=1")[0]
	cluster.StartLoads(t, load)
	cluster.Release(t, load)
	kills, down := countFrom(t, "KILLS", 100), runLength(t, 2*time.Minute)
	// The storm's own agents die before their first flush.
	inUploads := kills / 3
	cluster.KillAgents(t, config, kills-inUploads, s3.Writer.Env()...)
	killInUploads(t, server, config, inUploads)

	agent := cluster.LaunchAgent(t, config, s3.Writer.Env()...)
	agent.AwaitMetric(1, "sweepd_bucket_uploaded_packs_total")
	server.Inject(s3.Down)
	time.Sleep(down)
	server.Inject(s3.Flaky)
	time.Sleep(20 * time.Second)
	printed := load.Finish(t)
	peak := program.UsageOf(t, agent.PID()).PeakResident
	agent.Stop(syscall.SIGTERM)

	packs, err := server.Packs(benchRoot)
	program.Must(t, err)
	program.Must(t, packs.Whole(load.Name, printed))
	table("Kills", "Bucket down for", "Lines, each found once", "Packs")
	row(fmt.Sprint(kills), down.String(), fmt.Sprint(printed), fmt.Sprint(len(packs)))
	fmt.Println()
	atMost("peak resident MiB", mib(peak), 64)
}
