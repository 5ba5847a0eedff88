package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/s3"
)

const (
	packInterval = 30 * time.Second
	// A node has ten pods at a time, of twenty namespaces. Each lives two hours, and two of them are in each pack.
	podsAtATime, podsInAPack, teams, podLife = 10, 2, 20, 2 * time.Hour
	// Each of the Jobs that are read has three pods in a row, on three nodes, and each of those writes for four minutes.
	readJobs, jobPods, jobPacks, linesInAPack = 5, 3, 8, 100
	// storedPacks is how far back every node's packs are really in the bucket. Older ones are only in the catalogs.
	storedPacks   = 2 * time.Minute
	bucketLatency = 20 * time.Millisecond
	logAPILimit   = 256
)

// benchCatalogs measures `logs job/NAME` on a day of a cluster's history, and on that of ten times the nodes.
func benchCatalogs(t program.T) {
	nodes, err := strconv.Atoi(cmp.Or(os.Getenv("BENCH_NODES"), "100"))
	program.Must(t, err)
	plugin, server := program.Build(t, "cmd/kubectl-sweepd"), s3.StartInCluster(t)
	s3.Admin.Use(t)
	cluster.Kubectl(t, "create", "namespace", chart.Namespace)
	cluster.Apply(t, s3.Admin.Manifest(chart.Namespace, "key"))

	table("Nodes", "Packs", "Catalogs", "Requests, most of five Jobs", "Time, median", "Listing a namespace's pods", "The log API's peak resident memory")
	small, large := measureCatalogs(t, plugin, server, nodes), measureCatalogs(t, plugin, server, 10*nodes)
	fmt.Println()
	atMost(fmt.Sprintf("requests with %d nodes", nodes), float64(small.requests), 50)
	atMost("times as long with ten times the nodes", large.took.Seconds()/small.took.Seconds(), 2)
	atMost("the log API's peak resident MiB", mib(max(small.peak, large.peak)), logAPILimit)
}

type catalogFigures struct {
	requests int
	took     time.Duration
	peak     int64
}

func measureCatalogs(t program.T, plugin string, server *s3.Server, nodes int) (figures catalogFigures) {
	name := fmt.Sprint("nodes-", nodes)
	client, err := bucket.New(server.WithOwnProxy(t).Settings("history"), name)
	program.Must(t, err)
	h := &generatedHistory{client: client, nodes: nodes, end: time.Now().UTC().Truncate(packInterval)}
	h.generate(t)
	chart.Install(t, fmt.Sprintf(`{logAPI: {enabled: true, replicas: 1},
  bucket: {url: "s3://%s/history", endpoint: %q, cluster: %s, agentSecret: key, logAPISecret: key}}`, s3.Bucket, server.Endpoint, name))
	var catalogBytes int64
	program.Eventually(t, 3*time.Minute, func() error {
		// The log API writes yesterday's catalog itself, once that day has all its packs.
		hasDay := h.end.Sub(h.end.Truncate(24*time.Hour)) < 30*time.Minute
		catalogBytes = 0
		for object, err := range client.List(context.Background(), "catalogs/", "") {
			program.Must(t, err)
			hasDay, catalogBytes = hasDay || strings.Contains(object.Key, "_86400_"), catalogBytes+object.Size
		}
		if replicas := len(chart.Pods(t, "logapi")); !hasDay || replicas != 1 {
			return fmt.Errorf("%d replicas run, and the day has a catalog: %t", replicas, hasDay)
		}
		_, err := program.Try("", plugin, "pods", "job/none", "-n", "team-0")
		return err
	})

	server.Delay(bucketLatency)
	defer server.Delay(0)
	var times []time.Duration
	for job := range readJobs {
		time.Sleep(2500 * time.Millisecond) // So that it has to list the newest packs again.
		server.TakeCounts()
		start := time.Now()
		output := program.Run(t, plugin, "logs", fmt.Sprint("job/nightly-", job), "-n", "team-0")
		times = append(times, time.Since(start))
		counts := server.TakeCounts()
		figures.requests = max(figures.requests, counts.Total()-counts.Puts) // The real node's agent puts its packs.
		if lines := strings.Count(output, fmt.Sprint(" of nightly-", job)); lines != jobPods*jobPacks*linesInAPack {
			t.Fatalf("the Job %d has %d lines", job, lines)
		}
	}
	start := time.Now()
	pods := strings.Count(program.Run(t, plugin, "pods", "-n", "team-1", "--no-headers"), "\n")
	listing := time.Since(start)
	figures.took, figures.peak = median(times), program.UsageOf(t, chart.Pods(t, "logapi")[0].PID(t)).PeakResident
	row(fmt.Sprint(nodes), fmt.Sprint(nodes*int(24*time.Hour/packInterval)), fmt.Sprintf("%.0f MiB", mib(catalogBytes)), fmt.Sprint(figures.requests),
		fmt.Sprintf("%.2f s", figures.took.Seconds()), fmt.Sprintf("%d in %.2f s", pods, listing.Seconds()), fmt.Sprintf("%.0f MiB", mib(figures.peak)))
	return figures
}

// generatedHistory is 24 hours of a cluster whose nodes are all gone.
type generatedHistory struct {
	client *bucket.Client
	nodes  int
	end    time.Time
	// real has the footers of the Jobs' packs.
	real map[bucket.PackKey]*bucket.Footer
}

func (h *generatedHistory) generate(t program.T) {
	h.real = map[bucket.PackKey]*bucket.Footer{}
	for job := range readJobs {
		program.Must(t, h.putJob(job))
	}
	store := bucket.NewStore(h.client, 0, slog.Default())
	work, ctx := errgroup.WithContext(context.Background())
	work.SetLimit(2)
	// As the log API leaves it: hours, then the five minutes of those that are still open.
	const slot = 5 * time.Minute
	recent := h.end.Add(-storedPacks).Truncate(slot)
	for start := h.end.Add(-24 * time.Hour).Truncate(time.Hour); start.Before(recent); {
		from, length := start, time.Hour
		if h.end.Sub(start.Truncate(time.Hour)) < time.Hour+20*time.Minute {
			length = slot
		}
		start = start.Add(length)
		work.Go(func() error {
			return store.StoreFooters(ctx, bucket.Keep{}, from, length, func(yield func(bucket.PackKey, *bucket.Footer) bool) {
				h.footers(from, from.Add(length), yield)
			})
		})
	}
	program.Must(t, work.Wait())
	program.Must(t, store.Refresh(context.Background(), time.Now()))
	program.Must(t, store.IndexWords(context.Background()))

	var puts errgroup.Group
	puts.SetLimit(8)
	for at := h.end.Add(-storedPacks); at.Before(h.end); at = at.Add(packInterval) {
		for node := range h.nodes {
			puts.Go(func() error {
				_, _, err := h.put(node, at, h.podsOf(node, at), bucket.Place{File: at.UnixNano()}, 1)
				return err
			})
		}
	}
	program.Must(t, puts.Wait())
}

func generatedKey(node int, at time.Time, id string) bucket.PackKey {
	return bucket.PackKey{At: at, Node: fmt.Sprintf("node-%04d", node), ID: id}
}

func generatedPod(namespace, name string, created time.Time, owner podinfo.Owner) podinfo.Pod {
	return podinfo.Pod{
		Namespace: namespace, Name: name, UID: "5f2c91ab-7d3e-4c1a-9b60-" + strconv.FormatInt(created.Unix(), 16), Created: created,
		Labels: map[string]string{"app": owner.Name}, Owners: []podinfo.Owner{owner}, DefaultContainer: "app",
		Containers: []podinfo.Container{{Name: "app", Runs: []podinfo.Run{{Started: created}}}},
	}
}

func (h *generatedHistory) podsOf(node int, at time.Time) (pods []podinfo.Pod) {
	created := at.Truncate(podLife)
	for i := range podsInAPack {
		serial := node*podsAtATime + (int(at.Sub(created)/packInterval)*podsInAPack+i)%podsAtATime
		owner := podinfo.Owner{Kind: "Deployment", Name: "app-" + strconv.Itoa(serial/teams/10)}
		name := owner.Name + "-" + strconv.Itoa(created.Hour()) + "-" + strconv.Itoa(serial)
		pods = append(pods, generatedPod("team-"+strconv.Itoa(serial%teams), name, created, owner))
	}
	return pods
}

func (h *generatedHistory) footers(from, to time.Time, yield func(bucket.PackKey, *bucket.Footer) bool) {
	for key, footer := range h.real {
		if !key.At.Before(from) && key.At.Before(to) && !yield(key, footer) {
			return
		}
	}
	for node := range h.nodes {
		for at := from; at.Before(to); at = at.Add(packInterval) {
			noise := (at.Unix()*2654435761 + int64(node)*40503) % 999_999_937
			key := generatedKey(node, at, strconv.FormatInt(noise, 16))
			footer := &bucket.Footer{Version: bucket.Version, Node: key.Node, Sealed: at, Pods: h.podsOf(node, at)}
			for i, pod := range footer.Pods {
				place := bucket.Place{File: pod.Created.UnixNano(), Offset: int64(at.Sub(pod.Created)/time.Millisecond) + noise%1000}
				footer.Runs = append(footer.Runs, bucket.Run{Pod: i, Container: "app", Members: []bucket.Member{{
					Span: bucket.Span{Offset: int64(i) * (noise % 9000), Size: 1000 + noise%8000}, Place: place, After: place, Length: 9000 + noise%70000,
					First: at.Add(time.Duration(noise) - packInterval), Last: at.Add(-time.Duration(noise / 7)),
				}}})
			}
			if !yield(key, footer) {
				return
			}
		}
	}
}

func (h *generatedHistory) putJob(job int) error {
	owner := podinfo.Owner{Kind: "Job", Name: fmt.Sprint("nightly-", job)}
	at := h.end.Add(-time.Duration(23-job*5) * time.Hour)
	for i := range jobPods {
		pod := generatedPod("team-0", fmt.Sprint(owner.Name, "-", i), at, owner)
		place := bucket.Place{File: at.UnixNano()}
		for range jobPacks {
			at = at.Add(packInterval)
			key, footer, err := h.put(i%h.nodes, at, []podinfo.Pod{pod}, place, linesInAPack)
			if err != nil {
				return err
			}
			h.real[key], place = footer, footer.Runs[0].Members[0].End()
		}
	}
	return nil
}

// put stores a real pack, with that many lines of each pod.
func (h *generatedHistory) put(node int, at time.Time, pods []podinfo.Pod, place bucket.Place, lines int) (bucket.PackKey, *bucket.Footer, error) {
	key := generatedKey(node, at, pods[0].Name)
	var pack bytes.Buffer
	writer := bucket.NewWriter(&pack, new(bytes.Buffer))
	for _, pod := range pods {
		chunk := bucket.Chunk{Place: place}
		if place.Offset > 0 {
			chunk.After = place
		}
		for i := range lines {
			written := at.Add(time.Duration(i)*time.Millisecond - packInterval)
			chunk.Records = fmt.Appendf(chunk.Records, "%s stdout F line %d of %s\n", written.Format(time.RFC3339Nano), i, pod.Name)
		}
		if _, err := writer.Add(logdir.RunID{Container: logdir.Container{Pod: cri.Pod(pod.Key()), Name: "app"}}, chunk, 1); err != nil {
			return key, nil, err
		}
	}
	size, err := writer.Finish(key.Node, at, func(wanted cri.Pod) podinfo.Pod {
		return pods[slices.IndexFunc(pods, func(pod podinfo.Pod) bool { return pod.Name == wanted.Name })]
	})
	if err == nil {
		err = h.client.Put(context.Background(), key.String(), bytes.NewReader(pack.Bytes()), size)
	}
	if err != nil {
		return key, nil, err
	}
	footer, err := bucket.ReadFooter(bytes.NewReader(pack.Bytes()), size)
	return key, footer, err
}
