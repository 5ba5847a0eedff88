package rotator

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/rotator/tracker"
	"github.com/sweepd/sweepd/rotator/upload"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/s3"
)

const (
	missedMetric = "sweepd_bucket_missed_bytes_total"
	errorsMetric = "sweepd_bucket_errors_total"
)

// uploading is a fixture with a prefix of a real bucket, which it may only write to.
type uploading struct {
	*fixture
	server *s3.Server
	root   string
	// label is that of every pod's record.
	label atomic.Pointer[string]
}

func newUploading(t *testing.T, server *s3.Server, prefix string) *uploading {
	u := &uploading{server: server.WithOwnProxy(t), root: prefix + "/v1/cluster-1/"}
	u.fixture = newFixture(t, embedded.Containerd)
	u.options.Bucket, u.options.ArchiveDir = u.server.Settings(prefix), t.TempDir()
	u.options.Bucket.FlushInterval, u.options.CompressionLevel = units.Duration(200*time.Millisecond), 1
	u.label.Store(new("first"))
	u.shared.Cluster = upload.Cluster{
		Node:     "node-1",
		Identity: func(context.Context) (string, error) { return "cluster-1", nil },
		Record: func(cri.Pod) (podinfo.Pod, bool) {
			return podinfo.Pod{Labels: map[string]string{"label": *u.label.Load()}}, true
		},
	}
	t.Cleanup(func() {
		u.server.Inject(s3.Healthy)
		u.stop() // Before its directories go.
	})
	return u
}

func (u *uploading) packs() s3.Packs {
	packs, err := u.server.Packs(u.root)
	program.Must(u, err)
	return packs
}

func (u *uploading) stored(pod string) s3.Stored {
	stored, err := u.packs().Of(pod)
	program.Must(u, err)
	return stored
}

func (u *uploading) awaitWhole(pod string, count int) {
	u.Helper()
	u.await(func() error { return u.packs().Whole(pod, count) })
}

func (u *uploading) awaitStored(pod, what string, check func(s3.Stored) bool) s3.Stored {
	u.Helper()
	var stored s3.Stored
	u.await(func() error {
		if stored = u.stored(pod); !check(stored) {
			return fmt.Errorf("%s is not %s: %+v", pod, what, stored)
		}
		return nil
	})
	return stored
}

// awaitFlushes waits until the bucket is known to have all that is written now, and a while more.
func (u *uploading) awaitFlushes() {
	u.Helper()
	start := time.Now()
	u.await(func() error {
		if lag := u.rotator.uploader.Lag(); lag == 0 || time.Since(start) < lag+time.Second {
			return errors.New("no flush has come")
		}
		return nil
	})
}

func (u *uploading) tracked(name string) *embedded.Container {
	c := u.pod(name)
	u.awaitState(c, "tracked", func(tracker.State) bool { return true })
	return c
}

func (u *uploading) neverFlushByTime() { u.options.Bucket.FlushInterval = units.Duration(time.Hour) }

func TestTheBucket(t *testing.T) {
	t.Parallel()
	server := s3.StartOrSkip(t)
	s3.Writer.Use(t)
	for name, test := range map[string]func(*uploading){
		"gets quiet and loud containers, and nothing from an idle node":  quietAndLoud,
		"gets the last lines of a pod that is deleted at once":           deletedAtOnce,
		"gets a pod that comes and goes while a backlog is packed":       deletedBehindABacklog,
		"gets a flush when the node is about to go, and at the stop":     leavingAndStopping,
		"gets all after an outage, past the count of files":              outage,
		"gets all although requests fail":                                flaky,
		"gets files that are dropped as soon as they are rotated":        droppedAtOnce,
		"lacks what the total dropped, and that is announced":            droppedUnsent,
		"lacks what was trimmed before it was seen, and that is counted": trimmedUnseen,
		"lacks what went with the last agent, and that is counted":       lostWithTheSpool,
		"gets all that the node has after a change of its URL":           moved,
		"has its spools counted in the node's budget":                    spoolsInBudget,
		"gets a pod that was deleted while no agent ran":                 deletedWithoutAgent,
		"keeps age limits and holds in packs of their own":               classes,
		"gets a hold that the last agent could not send":                 holdThroughARestart,
		"never gets an excluded namespace":                               excluded,
		"misses nothing when the spools are packed again":                repacked,
		"gets a changed record when the spools are packed again":         relabelledAndRepacked,
		"gets what follows damage":                                       damage,
		"gets a record that is longer than a member":                     longRecord,
		"shares its compression with the node's files":                   compressedOnce,
		"is not taken for a reader":                                      notAReader,
	} {
		prefix := strings.NewReplacer(" ", "-", ",", "", "'", "").Replace(name)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newUploading(t, server, prefix))
		})
	}
}

func quietAndLoud(u *uploading) {
	u.options.MaxFiles = 5
	u.start()
	quiet, loud := u.pod("quiet"), u.pod("loud")
	u.awaitWhole("quiet", quiet.Print(1))
	u.fill(loud, 8)
	u.awaitWhole("loud", loud.Print(100))

	u.label.Store(new("second"))
	u.rotator.PodChanged(u.rotator.node.Index.Get(quiet.ID).Owner.Pod)
	u.awaitStored("quiet", "labelled anew", func(s s3.Stored) bool { return s.Record.Labels["label"] == "second" })

	u.awaitFlushes()
	u.server.TakeCounts()
	u.stop()
	u.start()
	u.awaitFlushes()
	if counts := u.server.TakeCounts(); counts.Total() > 0 {
		u.Errorf("an idle node and its restart cost %+v", counts)
	}
	u.awaitWhole("quiet", quiet.Print(1))
	u.wantMetric(0, missedMetric)
	u.wantMetric(0, errorsMetric)
}

func deletedAtOnce(u *uploading) {
	u.neverFlushByTime()
	u.start()
	c := u.tracked("short")
	u.fill(c, 1)
	u.rotator.NodeLeaving()
	u.awaitWhole("short", c.Print(0))
	last := c.Print(1000)
	u.runtime.DeletePod(c)
	u.awaitWhole("short", last)
	u.awaitStored("short", "ended", func(s s3.Stored) bool { return s.Ended })
	u.wantMetric(0, missedMetric)
}

func deletedBehindABacklog(u *uploading) {
	u.options.MaxSize = 16 * bucket.MemberLength
	backlog := u.pod("loud").Print(6 * bucket.MemberLength)
	// The uploader asks for the pod's record before each member. From the second on, it waits there for its turn.
	turn, packed := make(chan struct{}), int64(0)
	release := sync.OnceFunc(func() { close(turn) })
	defer release()
	u.shared.Cluster.Record = func(cri.Pod) (podinfo.Pod, bool) {
		if spooled := u.rotator.uploader.Spooled(); spooled > packed {
			packed = spooled
			<-turn
		}
		return podinfo.Pod{}, true
	}
	u.start()
	turn <- struct{}{}
	short := u.tracked("short")
	for range 3 {
		turn <- struct{}{}
	}
	last := short.Print(1000)
	u.runtime.DeletePod(short)
	release()
	u.awaitWhole("short", last)
	u.awaitWhole("loud", backlog)
}

func leavingAndStopping(u *uploading) {
	u.neverFlushByTime()
	u.options.MonitorInterval = 100 * time.Millisecond
	u.start()
	job, server := u.tracked("job"), u.tracked("server")
	last := job.Print(100)
	job.Exit(0)
	u.awaitWhole("job", last)

	last = server.Print(100)
	u.rotator.NodeLeaving()
	u.awaitWhole("server", last)

	last = server.Print(100)
	u.stop()
	program.Must(u, u.packs().Whole("server", last))
	if u.stored("server").Ended {
		u.Error("a container that runs is said to have ended")
	}
}

func outage(u *uploading) {
	u.options.MaxFiles, u.options.MaxSize = 5, 256<<10
	u.server.Inject(s3.Down)
	u.start()
	c, deleted := u.tracked("web"), u.tracked("deleted")
	c.Print(100)
	u.awaitMetric(1, errorsMetric, `operation="put"`)
	for range 10 {
		u.fill(c, 1)
		u.await(func() error { // Plain files would pass the total.
			if shape := shapeOf(filepath.Dir(c.Path)); strings.ContainsAny(shape, "PS") {
				return errors.New(shape)
			}
			return nil
		})
	}
	u.stop() // The spool goes, so only the node's files have the lines.
	u.start()
	u.awaitState(deleted, "tracked", func(tracker.State) bool { return true })
	failures := u.metric(errorsMetric)
	u.awaitMetric(failures+1, errorsMetric)
	last := deleted.Print(1000)
	u.runtime.DeletePod(deleted)
	u.awaitMetric(1, "sweepd_bucket_lag_seconds")

	u.server.Inject(s3.Healthy)
	u.awaitWhole("web", c.Print(100))
	u.awaitWhole("deleted", last)
	u.wantMetric(0, missedMetric)
}

func flaky(u *uploading) {
	u.server.Inject(s3.Flaky)
	u.start()
	c := u.pod("web")
	for puts := 0; puts < 12; puts += u.server.TakeCounts().Puts {
		u.fill(c, 1)
		u.awaitWhole("web", c.Print(1000))
	}
	u.awaitWhole("web", c.Print(0))
}

func droppedAtOnce(u *uploading) {
	u.options.MaxFiles, u.options.CompressionLevel = 2, 0
	u.start()
	c := u.pod("web")
	for range 5 {
		u.awaitWhole("web", c.Print(100))
		c.Print(3 * testLimit)
		u.awaitEmpty(c)
	}
	u.awaitWhole("web", c.Print(100))
	u.awaitMetric(1, "sweepd_dropped_bytes_total")
	u.wantMetric(0, missedMetric)
}

func droppedUnsent(u *uploading) {
	// A small budget for the node keeps the spool small.
	u.options.MaxSize, u.options.MaxFiles, u.options.NodeMaxSize = 1<<20, 2, 16<<20
	u.start()
	c := u.pod("web")
	u.awaitWhole("web", c.Print(100))
	u.server.Inject(s3.Down)
	c.Print(100)
	u.awaitMetric(1, errorsMetric, `operation="put"`)
	for u.metric(missedMetric, `reason="dropped"`) == 0 {
		u.fill(c, 1)
	}
	u.awaitNotice("web", "LogsNotUploaded", "a limit dropped them")

	u.server.Inject(s3.Healthy)
	u.wantGapCounted(c)
}

func trimmedUnseen(u *uploading) {
	u.options.MaxFiles, u.options.MaxTotalSize = 3, 5*testLimit
	// The uploader asks for the pod's record at each flush.
	var stall sync.Mutex
	u.shared.Cluster.Record = func(cri.Pod) (podinfo.Pod, bool) {
		stall.Lock()
		defer stall.Unlock()
		return podinfo.Pod{}, true
	}
	u.start()
	c := u.pod("web")
	u.awaitWhole("web", c.Print(100))
	func() {
		stall.Lock()
		defer stall.Unlock()
		u.fillAndCompress(c, 40)
	}()
	u.wantGapCounted(c)
}

func (u *uploading) wantGapCounted(c *embedded.Container) {
	u.Helper()
	last := c.Print(100)
	stored := u.awaitStored("web", "caught up", func(s s3.Stored) bool { return s.Last == last })
	lineSize := float64(stored.Bytes) / float64(stored.Lines)
	missing, counted := float64(last-stored.Lines)*lineSize, u.metric(missedMetric)
	if stored.First != 1 || stored.Gaps == 0 || counted < 0.9*missing || counted > 1.1*missing {
		u.Errorf("about %.0f bytes are missing, and %.0f are counted: %+v", missing, counted, stored)
	}
}

func lostWithTheSpool(u *uploading) {
	u.server.Inject(s3.Down)
	deleted, kept := u.pod("deleted"), u.pod("kept")
	deleted.Print(1000)
	last := kept.Print(1000)
	log, err := os.Stat(deleted.Path)
	program.Must(u, err)
	u.start()
	u.await(func() error { // A kill would leave the file as it is now.
		saved, err := os.ReadFile(u.options.ArchiveDir + "/bucket-progress-v1.json")
		if err == nil && bytes.Count(saved, []byte(`"unsent"`)) != 2 {
			return fmt.Errorf("not both are noted as unsent: %s", saved)
		}
		return err
	})
	u.runtime.DeletePod(deleted)
	u.stop()

	u.server.Inject(s3.Healthy)
	u.start()
	u.awaitNotice("deleted", "LogsNotUploaded", "the log was removed first")
	u.awaitWhole("kept", last)
	u.awaitFlushes()
	u.wantMetric(float64(log.Size()), missedMetric)
}

func moved(u *uploading) {
	moveTo := func(prefix string) {
		u.options.Bucket.URL, u.root = u.server.Settings(prefix).URL, prefix+"/v1/cluster-1/"
	}
	u.start()
	c := u.pod("web")
	last := c.Print(100)
	u.awaitWhole("web", last)

	moveTo("moved-while-running")
	u.reconfigure()
	u.awaitWhole("web", last)

	u.stop()
	moveTo("moved-while-stopped")
	u.start()
	u.awaitWhole("web", last)
	u.wantMetric(0, missedMetric)
}

func spoolsInBudget(u *uploading) {
	u.options.MaxFiles = 10
	u.server.Inject(s3.Down)
	u.start()
	c := u.pod("web")
	u.fill(c, 4)
	u.awaitShape(c, "L G G G G")
	u.awaitMetric(1, errorsMetric, `operation="put"`)
	spooled := u.rotator.uploader.Spooled()
	if spooled == 0 {
		u.Skip("the disk is so full that packs wait in memory")
	}
	var files int64
	paths, _ := filepath.Glob(c.Path + "*")
	for _, path := range paths {
		info, err := os.Stat(path)
		program.Must(u, err)
		files += logdir.InBlocks(info.Size())
	}
	u.options.NodeMaxSize = files + spooled/2
	u.reconfigure()
	u.awaitMetric(1, "sweepd_dropped_bytes_total")

	u.server.Inject(s3.Healthy)
	u.awaitFlushes()
	if left := u.rotator.uploader.Spooled(); left != 0 {
		u.Errorf("%d bytes still count as spooled", left)
	}
}

func deletedWithoutAgent(u *uploading) {
	u.options.ArchiveTTL = time.Hour
	u.start()
	c := u.pod("web")
	u.fill(c, 1)
	u.awaitWhole("web", c.Print(100))
	u.await(func() error {
		if links, _ := filepath.Glob(u.options.ArchiveDir + "/v1/*/main/0/0.log.9*"); len(links) == 0 {
			return errors.New("the live file is not linked")
		}
		return nil
	})
	u.stop()
	last := c.Print(1000)
	u.runtime.DeletePod(c)
	u.start()
	u.awaitWhole("web", last)
	u.awaitStored("web", "ended", func(s s3.Stored) bool { return s.Ended })
}

func classes(u *uploading) {
	u.options.ArchiveTTL, u.options.NamespaceHoldMaxSize = time.Hour, 1<<20
	u.start()
	brief := u.runtime.Run(embedded.Spec{Pod: "brief", Annotations: map[string]string{"sweepd.io/log-max-age": "1h"}})
	held := u.tracked("held")
	u.awaitWhole("brief", brief.Print(100))
	last := held.Print(100)
	pod := u.rotator.node.Index.Get(held.ID).Owner.Pod
	u.rotator.SetPods(map[cri.Pod]limits.Pod{pod: {Annotations: map[string]string{"sweepd.io/log-hold": "720h"}}})
	u.await(func() error {
		return slices.DeleteFunc(u.packs(), func(p s3.Pack) bool { return !p.Key.Keep.Hold }).Whole("held", last)
	})
	u.awaitWhole("held", last)

	for _, pack := range u.packs() {
		keep, left := pack.Key.Keep, time.Until(pack.Key.Expires(24*time.Hour)).Round(time.Hour)
		want := map[bucket.Keep]time.Duration{{}: 24 * time.Hour, {Age: time.Hour}: time.Hour, {Hold: true}: 720 * time.Hour}[keep]
		for _, pod := range pack.Footer.Pods {
			if left != want || (pod.Name == "brief") != (keep.Age > 0) {
				u.Errorf("%s has %s, and expires in %v", pack.Key, pod.Name, left)
			}
		}
	}
}

func holdThroughARestart(u *uploading) {
	u.options.ArchiveTTL, u.options.NamespaceHoldMaxSize = time.Hour, 1<<20
	u.start()
	held := u.tracked("held")
	last := held.Print(100)
	// The hold must be in the batch that fails. Behind another, it is not packed at all.
	u.awaitWhole("held", last)
	u.awaitFlushes()
	u.server.Inject(s3.Down)
	pod := u.rotator.node.Index.Get(held.ID).Owner.Pod
	u.rotator.SetPods(map[cri.Pod]limits.Pod{pod: {Annotations: map[string]string{"sweepd.io/log-hold": "720h"}}})
	u.await(func() error {
		progress, err := os.ReadFile(filepath.Join(u.options.ArchiveDir, "bucket-progress-v1.json"))
		if !bytes.Contains(progress, []byte(`"held":`)) {
			return errors.Join(err, errors.New("the hold is not in the progress file"))
		}
		return nil
	})
	u.stop()

	u.server.Inject(s3.Healthy)
	u.start()
	u.await(func() error {
		return slices.DeleteFunc(u.packs(), func(p s3.Pack) bool { return !p.Key.Keep.Hold }).Whole("held", last)
	})
}

func excluded(u *uploading) {
	u.options.Bucket.ExcludeNamespaces = []string{"secret-*"}
	u.server.Inject(s3.Down)
	u.start()
	for _, namespace := range []string{"secret-1", "later"} {
		u.fill(u.runtime.Run(embedded.Spec{Pod: namespace, Namespace: namespace}), 1)
	}
	u.awaitMetric(1, errorsMetric, `operation="put"`)
	u.options.Bucket.ExcludeNamespaces = []string{"secret-*", "later"}
	u.reconfigure()
	u.awaitFlushes() // With nothing to send, that needs no bucket.
	u.server.Inject(s3.Healthy)
	u.awaitWhole("public", u.pod("public").Print(100))
	for _, pack := range u.packs() {
		if len(pack.Footer.Pods) != 1 || pack.Footer.Pods[0].Name != "public" {
			u.Errorf("%s has %+v", pack.Key, pack.Footer.Pods)
		}
	}
}

// repacked has the spools discarded, with lines of a container that has yet to send any.
func repacked(u *uploading) {
	u.server.Inject(s3.Down)
	last := u.pod("web").Print(100)
	u.runtime.Run(embedded.Spec{Pod: "later", Namespace: "later"}).Print(100)
	u.start()
	u.awaitMetric(2, errorsMetric, `operation="put"`)
	u.options.Bucket.ExcludeNamespaces = []string{"later"}
	u.reconfigure()
	u.awaitMetric(u.metric(errorsMetric)+1, errorsMetric)
	u.server.Inject(s3.Healthy)
	u.awaitWhole("web", last)
	u.wantMetric(0, missedMetric)
}

func relabelledAndRepacked(u *uploading) {
	u.start()
	quiet := u.tracked("quiet")
	u.awaitWhole("quiet", quiet.Print(1))
	u.awaitFlushes()
	u.server.Inject(s3.Down)
	u.label.Store(new("second"))
	u.rotator.PodChanged(u.rotator.node.Index.Get(quiet.ID).Owner.Pod)
	u.awaitMetric(1, errorsMetric, `operation="put"`)

	// Excluding a namespace that has lines in the spools has them packed again.
	later := u.runtime.Run(embedded.Spec{Pod: "later", Namespace: "later"})
	u.fill(later, 2)
	u.awaitMetric(u.metric(errorsMetric)+2, errorsMetric)
	u.options.Bucket.ExcludeNamespaces = []string{"later"}
	u.reconfigure()
	u.awaitMetric(u.metric(errorsMetric)+2, errorsMetric)
	u.server.Inject(s3.Healthy)
	u.awaitStored("quiet", "labelled anew", func(s s3.Stored) bool { return s.Record.Labels["label"] == "second" })
}

func damage(u *uploading) {
	settings := u.options.Bucket
	u.options.Bucket.URL = ""
	u.start()
	c := u.pod("web")
	u.fill(c, 2)
	u.awaitShape(c, "L G G")
	u.stop()
	packed, _ := filepath.Glob(c.Path + ".*.gz")
	info, err := os.Stat(packed[0])
	program.Must(u, err)
	program.Must(u, os.Truncate(packed[0], info.Size()*3/4))
	program.Must(u, os.WriteFile(c.Path, append(make([]byte, 4096), '\n'), 0o600))
	last := c.Print(100)

	u.start()
	u.options.Bucket = settings
	u.reconfigure()
	stored := u.awaitStored("web", "sent", func(s s3.Stored) bool { return s.Last == last })
	u.awaitNotice("web", "LogsNotUploaded", "damaged")
	if stored.Gaps != 1 || stored.Lines < last/2 {
		u.Errorf("of %d lines: %+v", last, stored)
	}
}

func longRecord(u *uploading) {
	u.options.MaxSize = 64 << 20
	u.start()
	c := u.pod("web")
	live, err := os.OpenFile(c.Path, os.O_WRONLY|os.O_APPEND, 0)
	program.Must(u, err)
	defer live.Close()
	long := fmt.Sprintf("%s stdout F %s", time.Now().UTC().Format(time.RFC3339Nano), bytes.Repeat([]byte("x"), 2*bucket.MemberLength))
	_, err = live.WriteString(long)
	program.Must(u, err)
	u.awaitFlushes()
	if stored := u.stored("web"); stored.Bytes > 0 {
		u.Errorf("%d bytes of an unfinished record were sent", stored.Bytes)
	}
	_, err = live.WriteString("\n")
	program.Must(u, err)
	u.awaitStored("web", "sent", func(s s3.Stored) bool { return s.Bytes == int64(len(long)+1) })
}

func compressedOnce(u *uploading) {
	u.neverFlushByTime()
	u.options.MaxSize, u.options.CompressionLevel, u.options.CompressDelay = 3<<20, 1, 2*time.Second
	u.start()
	c := u.pod("web")
	last := u.fill(c, 1)
	u.awaitShape(c, "L G")
	lines.AwaitWhole(u, lines.Read, c.Path, last)
	u.rotator.NodeLeaving()
	u.awaitWhole("web", last)
	packed, _ := filepath.Glob(c.Path + ".*.gz")
	onNode, err := os.ReadFile(packed[0])
	program.Must(u, err)
	pack := u.packs()[0]
	for _, member := range pack.Footer.Runs[0].Members[:2] {
		if blocks := member.Blocks(); !bytes.Contains(onNode, pack.Content[blocks.Offset:][:blocks.Size]) {
			u.Errorf("the lines at %+v were compressed twice", member.Place)
		}
	}
}

func notAReader(u *uploading) {
	u.options.TrackReaders, u.options.ReaderWait = false, time.Minute // Any read would then count as a collector's.
	u.start()
	c := u.pod("web")
	for range 10 {
		u.awaitWhole("web", c.Print(100))
	}
	u.fill(c, 2)
	u.wantMetric(0, "sweepd_reader_wait_seconds_total")
}
