package main

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sweepd/sweepd/logapi"
	lognode "github.com/sweepd/sweepd/logapi/node"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

const (
	simulatedAgents = 2000
	podsOnEach      = 30
)

// benchLogAPI measures what the log API adds to an idle agent, and how it finds one Job in a large cluster.
func benchLogAPI(t program.T) {
	cluster.StartLoads(t, cluster.Loads("silent", podsOnEach)...)
	idle := func() int64 {
		time.Sleep(time.Minute) // For the first report and the first collection.
		return program.UsageOf(t, chart.Pods(t, chart.Agent)[0].PID(t)).Resident
	}
	chart.Install(t, "{}")
	without := idle()
	plugin := installLogAPI(t, "")
	with := idle()
	table(fmt.Sprintf("An idle agent with %d pods", podsOnEach), "Resident")
	row("Log API off", fmt.Sprintf("%.1f MiB", mib(without)))
	row("Log API on, after one search", fmt.Sprintf("%.1f MiB", mib(with)))
	fmt.Println()
	atMost("MiB more with the log API on", mib(with-without), 3)

	// It would spend both cores on marking the simulated nodes as not ready.
	cluster.Stop(t, "kube-controller-manager")
	simulateAgents(t)
	program.Eventually(t, 2*time.Minute, func() error {
		_, err := program.Try("", plugin, "logs", "job/nightly")
		return err
	})
	var times []time.Duration
	for range 5 {
		times = append(times, timeToFirstLine(t, plugin, "logs", "job/nightly"))
	}
	peak := program.UsageOf(t, chart.Pods(t, "logapi")[0].PID(t)).PeakResident
	table("Agents", "A deleted Job's first line, median of five", "The log API's peak resident memory")
	row(fmt.Sprint(simulatedAgents), fmt.Sprintf("%.2f s", median(times).Seconds()), fmt.Sprintf("%.0f MiB", mib(peak)))
	fmt.Println()
	atMost("seconds to the first line", median(times).Seconds(), 2)
	atMost("the log API's peak resident MiB", mib(peak), 128)
}

func timeToFirstLine(t program.T, name string, args ...string) time.Duration {
	command := exec.Command(name, args...)
	out, err := command.StdoutPipe()
	program.Must(t, err)
	start := time.Now()
	program.Must(t, command.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	took := time.Since(start)
	if waitErr := command.Wait(); err != nil || waitErr != nil || !strings.Contains(line, "hello from nightly") {
		t.Fatalf("got %q: %v, %v", line, err, waitErr)
	}
	return took
}

// simulateAgents runs the agent's real endpoint many times in this process, each with its own port, certificate,
// Node and NodeReport. All but the last share one folder of logs, and the last has the Job.
func simulateAgents(t program.T) {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	program.Must(t, err)
	config.QPS = -1
	client, err := dynamic.NewForConfig(config)
	program.Must(t, err)
	trusted, err := base64.StdEncoding.DecodeString(cluster.Kubectl(t, "get", "apiservice", logapi.APIService, "--output=jsonpath={.spec.caBundle}"))
	program.Must(t, err)
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(stop)
	create := func(resource schema.GroupVersionResource, kind, name string, annotations map[string]string) error {
		var object unstructured.Unstructured
		object.SetGroupVersionKind(resource.GroupVersion().WithKind(kind))
		object.SetName(name)
		object.SetAnnotations(annotations)
		_, err := client.Resource(resource).Create(ctx, &object, metav1.CreateOptions{})
		return err
	}

	usual, withJob := simulatedNode(t, "weekly"), simulatedNode(t, "nightly")
	var creating errgroup.Group
	creating.SetLimit(16)
	for i := range simulatedAgents {
		node := usual
		if i == simulatedAgents-1 {
			node = withJob
		}
		node.Name = fmt.Sprintf("simulated-%04d", i)
		listener, err := net.Listen("tcp", "10.200.0.1:0")
		program.Must(t, err)
		agent, err := lognode.NewEndpoint(lognode.EndpointOptions{
			Node: node, MaxStreams: 32, Log: slog.Default(),
			Trusted: func(context.Context) ([]byte, error) { return trusted, nil },
		})
		program.Must(t, err)
		go func() { _ = agent.Serve(ctx, listener) }() // One that fails is named by the plugin.
		creating.Go(func() error {
			return create(schema.GroupVersionResource{Version: "v1", Resource: "nodes"}, "Node", node.Name, nil)
		})
		creating.Go(func() error {
			reports := schema.GroupVersionResource{Group: "sweepd.io", Version: "v1alpha1", Resource: "nodereports"}
			return create(reports, "NodeReport", node.Name, agent.Annotations(listener.Addr()))
		})
	}
	program.Must(t, creating.Wait())
}

// simulatedNode has deleted pods of ten namespaces. One of those in default belonged to the Job.
func simulatedNode(t program.T, job string) lognode.Node {
	dir := t.TempDir()
	files := history.Node{Logs: logdir.Root{Path: filepath.Join(dir, "pods")}, Archive: archive.At(dir)}
	program.Must(t, os.Mkdir(files.Logs.Path, 0o700))
	now := time.Now().UTC()
	for i := range podsOnEach {
		pod := podinfo.Pod{Namespace: fmt.Sprint("team-", i%10), Name: fmt.Sprint(job, "-", i), UID: fmt.Sprint(i), Created: now, Deleted: now}
		if i%10 == 0 {
			pod.Namespace = "default"
		}
		if i == 0 {
			pod.Owners = []podinfo.Owner{{Kind: "Job", Name: job}}
		}
		run := filepath.Join(files.Archive.Root.Path, pod.Namespace+"_"+pod.Name+"_"+pod.UID, "main", "0-ended-"+now.Format("20060102T150405.000Z"))
		program.Must(t, os.MkdirAll(run, 0o700))
		record := fmt.Appendln(nil, now.Format(time.RFC3339Nano), "stdout F hello from", job)
		program.Must(t, os.WriteFile(filepath.Join(run, "0.log.20260102-030405_000"), record, 0o600))
		program.Must(t, podinfo.At(dir).Save(pod))
	}
	return lognode.Node{Files: files, Records: podinfo.At(dir), ArchiveTTL: time.Hour}
}
