package main

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/index"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/s3"
)

const (
	ripgrepVersion = "15.2.0"

	searchedNodes, searchedPodsOnEach = 4, 4
	searchedSpan                      = 2 * time.Hour
	searchedInterval                  = 30 * time.Second
)

func ripgrep(t program.T) string { return condaProgram(t, "ripgrep", ripgrepVersion, "rg") }

// benchSearch searches a generated history in the bucket, and the same packs on the local disk.
func benchSearch(t program.T) {
	server := s3.StartInCluster(t)
	s3.Admin.Use(t)
	settings := server.Settings("search")
	client, err := bucket.New(settings, "bench")
	program.Must(t, err)
	history := &searchedHistory{
		client: client, dir: t.TempDir(), start: time.Now().UTC().Truncate(time.Hour).Add(-searchedSpan - time.Hour),
		lineBytes: int64(countFrom(t, "BENCH_MIB", 2048)) << 20,
	}
	history.generate(t)
	// The log API would do this within a minute. Its caches stay empty this way.
	store := bucket.NewStore(client, 0, slog.Default())
	program.Must(t, store.Maintain(context.Background()))
	program.Must(t, store.IndexWords(context.Background()))

	cluster.Kubectl(t, "create", "namespace", chart.Namespace)
	cluster.Apply(t, s3.Admin.Manifest(chart.Namespace, "bucket"))
	chart.Install(t, fmt.Sprintf("{logAPI: {enabled: true, replicas: 1}, bucket: {url: %q, endpoint: %q, cluster: bench, agentSecret: bucket, logAPISecret: bucket}}",
		settings.URL, settings.Endpoint))
	s := searcher{t: t, plugin: awaitLogAPI(t), server: server}
	s.logAPI = chart.Pods(t, "logapi")[0].PID(t)
	fmt.Printf("%.0f MiB of lines in %.0f MiB of packs\n", mib(history.lineBytes), mib(history.packBytes))
	table("Search", "Lines", "Time", "CPU", "Fetched", "Requests")

	var times []time.Duration
	var mostFetched int64
	for _, id := range history.ids {
		found := s.search("An ID", 1, "search", id)
		times, mostFetched = append(times, found.took), max(mostFetched, found.fetched)
	}
	packs := filepath.Join(history.dir, "*.gz")
	zcat := s.shell("`zcat | grep`", 1, "zcat "+packs+" | grep -F "+history.ids[0])

	const errorPattern = `"level":"error"`
	quarter := s.search("`level>=error`, the first quarter", -1, "search", "level>=error", "--until-time", history.start.Add(searchedSpan/4).Format(time.RFC3339))
	byLevel := s.search("`level>=error`", history.errors, "search", "level>=error")
	byNumber := s.search("`status>=500`", history.errors, "search", "status>=500")
	byPattern := s.search("`--grep`", history.errors, "logs", "-l", "app=web", "--grep", errorPattern)
	rg := s.shell("`rg -z`", history.errors, fmt.Sprintf("%s -zF '%s' %s", ripgrep(t), errorPattern, packs))
	fmt.Printf("\nThe log API's peak memory: %.0f MiB after a quarter, and %.0f MiB after all\n\n", mib(quarter.peak), mib(byLevel.peak))

	atMost("% of the packs' bytes fetched for an ID, the most of five", 100*float64(mostFetched)/float64(history.packBytes), 5)
	atLeast("times as fast as zcat | grep, the median of five", zcat.took.Seconds()/median(times).Seconds(), 20)
	atMost("CPU s of a search that no filter helps, the most of three", max(byLevel.cpu, byNumber.cpu, byPattern.cpu).Seconds(), rg.cpu.Seconds())
	atMost("MiB more for four times the history", mib(byLevel.peak-quarter.peak), 16)
}

type searcher struct {
	t      program.T
	plugin string
	server *s3.Server
	logAPI int
}

type searchCost struct {
	took, cpu     time.Duration
	fetched, peak int64
}

// run fails unless the command prints that many lines, or for -1 any.
func (s searcher) run(command *exec.Cmd, lines int) (_ searchCost, printed int) {
	var messages strings.Builder
	command.Stderr = &messages
	start := time.Now()
	out, err := command.Output()
	took := time.Since(start)
	if printed = bytes.Count(out, []byte("\n")); err != nil || printed == 0 || lines >= 0 && printed != lines {
		s.t.Fatalf("%s printed %d lines, not %d: %v\n%s", command, printed, lines, err, &messages)
	}
	state := command.ProcessState
	return searchCost{took: took, cpu: state.UserTime() + state.SystemTime()}, printed
}

// search counts the CPU of the plugin and the log API, and the latter's memory. The S3 server stands for a disk.
func (s searcher) search(name string, lines int, args ...string) searchCost {
	before := program.UsageOf(s.t, s.logAPI)
	s.server.TakeCounts()
	command := exec.Command(s.plugin, args...)
	c, printed := s.run(command, lines)
	after, counts := program.UsageOf(s.t, s.logAPI), s.server.TakeCounts()
	c.cpu, c.fetched, c.peak = c.cpu+after.CPU-before.CPU, counts.Sent, after.PeakResident
	row(name, fmt.Sprint(printed), fmt.Sprintf("%.2f s", c.took.Seconds()), fmt.Sprintf("%.2f s", c.cpu.Seconds()),
		fmt.Sprintf("%.2f MiB", mib(c.fetched)), fmt.Sprint(counts.Total()))
	return c
}

func (s searcher) shell(name string, lines int, script string) searchCost {
	c, printed := s.run(exec.Command("bash", "-o", "pipefail", "-c", script), lines)
	row(strings.ReplaceAll(name, "|", `\|`), fmt.Sprint(printed), fmt.Sprintf("%.2f s", c.took.Seconds()), fmt.Sprintf("%.2f s", c.cpu.Seconds()), "", "")
	return c
}

// searchedHistory is the packs of some nodes that are gone, as their agents would have sent them.
type searchedHistory struct {
	client    *bucket.Client
	dir       string
	start     time.Time
	lineBytes int64

	packBytes int64
	errors    int
	// ids are those of five lines.
	ids []string
}

// searchedNode writes one node's packs.
type searchedNode struct {
	*searchedHistory
	name   string
	random *rand.Rand
	words  index.Builder
	// ends has the place after each pod's last member.
	ends [searchedPodsOnEach]bucket.Place

	sent      int64
	failures  int
	lastID    []byte
	records   []byte
	sampleIDs []string
}

func (h *searchedHistory) generate(t program.T) {
	var work errgroup.Group
	var nodes []*searchedNode
	for number := range searchedNodes {
		n := &searchedNode{searchedHistory: h, name: fmt.Sprint("gone-", number), random: rand.New(rand.NewPCG(uint64(number), 27))}
		nodes = append(nodes, n)
		work.Go(func() error {
			for from := h.start; from.Before(h.start.Add(searchedSpan)); from = from.Add(searchedInterval) {
				if err := n.sendPack(from); err != nil {
					return err
				}
			}
			return nil
		})
	}
	program.Must(t, work.Wait())
	for _, n := range nodes {
		h.packBytes, h.errors = h.packBytes+n.sent, h.errors+n.failures
	}
	for i := range 5 {
		samples := nodes[i%len(nodes)].sampleIDs
		h.ids = append(h.ids, samples[(2*i+1)*len(samples)/10])
	}
}

func (n *searchedNode) sendPack(from time.Time) error {
	var pack, filters bytes.Buffer
	w := bucket.NewWriter(&pack, &filters)
	for pod := range searchedPodsOnEach {
		name := fmt.Sprintf("web-%s-%d", n.name, pod)
		run := logdir.RunID{Container: logdir.Container{Pod: cri.Pod{Namespace: "default", Name: name, UID: name}, Name: "app"}}
		n.writeRecords(from)
		for rest := n.records; len(rest) > 0; {
			size := bytes.LastIndexByte(rest[:min(len(rest), bucket.MemberLength)], '\n') + 1
			place := bucket.Place{File: n.start.UnixNano(), Offset: n.ends[pod].Offset}
			member, err := w.Add(run, bucket.Chunk{Records: rest[:size], Place: place, After: n.ends[pod], Filter: n.words.Filter(rest[:size])}, 1)
			if err != nil {
				return err
			}
			n.ends[pod], rest = member.End(), rest[size:]
		}
		if from.Add(searchedInterval).Equal(n.start.Add(searchedSpan)) {
			w.End(run)
		}
	}
	n.sampleIDs = append(n.sampleIDs, string(n.lastID))
	key := bucket.PackKey{At: from.Add(searchedInterval - time.Second), Node: n.name, ID: "a"}
	size, err := w.Finish(n.name, key.At, func(cri.Pod) podinfo.Pod {
		return podinfo.Pod{Created: n.start, Labels: map[string]string{"app": "web"}}
	})
	if err != nil {
		return err
	}
	n.sent += size
	if err := os.WriteFile(filepath.Join(n.dir, filepath.Base(key.String())), pack.Bytes(), 0o600); err != nil {
		return err
	}
	return n.client.Put(context.Background(), key.String(), bytes.NewReader(pack.Bytes()), size)
}

// writeRecords makes one pod's share of an interval: JSON lines with a new UUID each, of which one in 1,000 is an error.
func (n *searchedNode) writeRecords(from time.Time) {
	share := n.lineBytes/int64(searchedSpan/searchedInterval)/searchedNodes/searchedPodsOnEach + 1
	paths := []string{"/api/cart", "/api/items", "/api/orders", "/healthz"}
	for n.records = n.records[:0]; int64(len(n.records)) < share; {
		at := from.Add(time.Duration(float64(searchedInterval-time.Second) * float64(len(n.records)) / float64(share)))
		level, status, r := "info", 200, n.random
		if r.IntN(1000) == 0 {
			level, status = "error", 500
			n.failures++
		}
		n.lastID = fmt.Appendf(n.lastID[:0], "%08x-%04x-4%03x-%04x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<16), r.Int64N(1<<48))
		n.records = append(at.AppendFormat(n.records, time.RFC3339Nano), ` stdout F {"ts":"`...)
		n.records = fmt.Appendf(at.Truncate(time.Millisecond).AppendFormat(n.records, time.RFC3339Nano),
			`","level":"%s","msg":"request served","request_id":"%s","method":"GET","path":"%s/%d","status":%d,"took_ms":%d}`+"\n",
			level, n.lastID, paths[r.IntN(len(paths))], r.IntN(1000), status, r.IntN(300))
	}
}
