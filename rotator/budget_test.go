package rotator

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

func TestANoisyPodNeverCostsAQuietOneItsHistory(t *testing.T) {
	f := parallel(t)
	f.options.NodeMaxSize = testLimit * 15 / 2
	f.start()
	quiet, noisy := f.pod("quiet"), f.pod("noisy")
	f.fill(quiet, 3)
	last := f.fill(noisy, 20)
	f.awaitShape(noisy, "L P P P P")
	f.whole(quiet)
	if disk, err := lines.Read(noisy.Path); err != nil || disk.Fault != nil || disk.Last != last {
		t.Errorf("the noisy pod's newest lines must stay: last %d of %d, %v, %v", disk.Last, last, err, disk.Fault)
	}
	f.awaitMetric(16*testLimit, "sweepd_dropped_bytes_total", `reason="node_max_size"`)
	f.awaitNotice("noisy", "LogsDropped", "nodeLogMaxSize")
}

func TestALiveFileThatBreaksTheBudgetGoesBeforeOthersHistory(t *testing.T) {
	f := parallel(t)
	f.options.MaxSize, f.options.NodeMaxSize = 1<<30, 100<<10
	quiet, noisy := f.pod("quiet"), f.pod("noisy")
	quiet.Print(10 << 10)
	f.rotateByHand(quiet, "20200101-000000")
	f.start()
	noisy.Print(200 << 10)
	f.awaitMetric(200<<10, "sweepd_dropped_bytes_total")
	f.wantMetric(1, "sweepd_rotations_total", `reason="budget"`)
	f.whole(quiet)
}

func TestABudgetOutOfReachLeavesEachContainerItsNewestFile(t *testing.T) {
	for setting, configure := range map[string]func(*config.Rotation){
		"nodeLogMinFree": func(o *config.Rotation) { o.NodeMinFree.Amount = 1 << 60 },
		"nodeLogMaxSize": func(o *config.Rotation) { o.NodeMaxSize = testLimit },
	} {
		t.Run(setting, func(t *testing.T) {
			f := parallel(t)
			configure(&f.options)
			exited, c := f.pod("exited"), f.pod("web")
			exited.Print(2 * testLimit)
			exited.Exit(0)
			f.start()
			f.fill(c, 3)
			f.awaitMetric(2*testLimit, "sweepd_dropped_bytes_total")
			f.awaitShape(c, "L P")
			f.whole(exited)
			f.log.Await(t, setting)
			f.wantMetric(0, "sweepd_node_budget_met")
			if f.rotator.Status().BudgetFailure == nil {
				t.Error("the status does not say so")
			}
		})
	}
}

func TestABudgetTrimsALargeJoinedFile(t *testing.T) {
	const member, members = 1 << 20, 10
	f := parallel(t)
	f.options.MaxSize, f.options.NodeMaxSize = 1<<30, member*members-1
	c := f.pod("web")
	var joined bytes.Buffer
	for range members {
		// Stored blocks keep the sizes plain to see.
		writer, _ := gzip.NewWriterLevel(&joined, gzip.NoCompression)
		_, err := writer.Write(append([]byte("2020-01-01T00:00:00Z stdout F "), bytes.Repeat([]byte("x"), member)...))
		program.Must(t, errors.Join(err, writer.Close()))
	}
	program.Must(t, os.WriteFile(c.Path+".20200101-000000_000.gz", joined.Bytes(), 0o640))
	f.start()
	f.awaitMetric(member, "sweepd_dropped_bytes_total", `reason="node_max_size"`)
	if dropped := f.metric("sweepd_dropped_bytes_total"); dropped > 3*member {
		t.Errorf("dropped %g bytes for an excess of a few", dropped)
	}
}

// The floors are far from the disk's real free space, which other tests change.
func TestTheArchiveGivesWayAfterUnusedImagesAndBeforeEviction(t *testing.T) {
	for name, test := range map[string]struct {
		floor config.Floor
		auto  bool
	}{
		"bytes":                {floor: config.Floor{Bytes: config.Threshold{Amount: 1 << 50}, SharesImages: true}},
		"inodes":               {floor: config.Floor{Inodes: 1 << 40, SharesImages: true}},
		"nodeLogMinFree: auto": {floor: config.Floor{Bytes: config.Threshold{Amount: 1 << 50}, SharesImages: true}, auto: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := parallel(t)
			if _, limited := (logdir.Root{Path: f.options.PodLogsDir}).FreeInodes(); !limited && test.floor.Inodes > 0 {
				t.Skip("the filesystem makes inodes on demand")
			}
			f.withHolds()
			f.start()
			f.archivePod("deleted", 1000)
			running := f.pod("running")
			f.fill(running, 1)
			f.awaitShape(running, "L G")
			f.annotate("running", "hold", "3d")
			f.awaitNotice("running", "LogsHeld", "")
			f.awaitMetric(17<<10, "sweepd_archive_bytes")

			// Archiving another pod takes longer than a check does to come.
			f.runtime.SetUnusedImage(1 << 60)
			f.options.Eviction, f.options.AutoMinFree = test.floor, test.auto
			f.reconfigure()
			f.archivePod("later", 1000)
			f.awaitShapeOf(f.awaitEnded("later", 1)[0], "G")
			f.wantMetric(0, "sweepd_dropped_bytes_total")

			f.runtime.SetUnusedImage(0)
			f.awaitNotice("running", "LogHoldFailed", "so that the kubelet evicts no pod")
			f.awaitArchiveBytes(0)
			f.whole(running)
			f.awaitMetric(1, "sweepd_dropped_bytes_total", `reason="disk_pressure"`)
			f.stop()
			if last := f.notices[len(f.notices)-1]; last.Reason != "LogHoldFailed" {
				t.Errorf("the hold did not go last: %+v", f.notices)
			}
		})
	}
}

// The kubelet removes finished pods' logs when the disk is short, and evicts a pod at once if that frees nothing.
func TestOnAShortDiskNoLinkKeepsAFinishedPodsSpace(t *testing.T) {
	f := parallel(t)
	f.withArchive(time.Hour)
	running, finished := f.pod("running"), f.pod("finished")
	running.Print(1000)
	finished.Print(1000)
	finished.Exit(0)
	f.start()
	setFloor := func(bytes int64) {
		f.options.Eviction.Bytes.Amount = bytes
		f.reconfigure()
	}
	for range 2 {
		setFloor(1)
		f.awaitLinked("finished", finished)
		setFloor(1 << 50)
		f.awaitShapeOf(f.archived("finished", "0")[0], "")
	}
	f.awaitPruned(finished)
	f.awaitLinked("running", running)
	f.whole(finished)
	f.wantMetric(0, "sweepd_dropped_bytes_total")

	f.runtime.DeletePod(finished)
	f.awaitNotice("finished", "LogsDropped", "did not archive")
	f.awaitMetric(1000, "sweepd_dropped_bytes_total", `reason="disk_pressure"`)
	f.awaitShapeOf(filepath.Join(f.options.ArchiveDir, "v1"), "default_running_uid-running")
}
