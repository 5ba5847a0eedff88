//go:build e2e

// Package eviction runs the same loud pods on two nodes with small disks and the kubelet's eviction on.
// One node has sweepd, and the other only its kubelet.
package eviction

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

const (
	withSweepd   = cluster.Node
	kubeletAlone = cluster.SecondNode

	// evictBelow is the kubelets' threshold of free bytes. It is more than the flood writes between two of
	// their checks, so the disk under the kubelet alone does not fill up and break containerd.
	evictBelow = 100 << 20
	// storageLimit is the ephemeral-storage of the limited pod.
	storageLimit = 6 << 20
	// patience is for whatever waits on a kubelet, on a loaded machine.
	patience = 3 * time.Minute
)

func TestMain(m *testing.M) {
	// 50Mi is OpenShift's limit. The agent follows it.
	config := fmt.Sprintf("containerLogMaxSize: 50Mi\nevictionHard: {nodefs.available: %dMi}", evictBelow>>20)
	node := cluster.NodeOptions{DiskSize: "256M", KubeletConfig: config}
	// Thresholds above the defaults count only from a kubelet that the cluster's CA vouches for.
	signed := node
	signed.KubeletConfig += "\ntlsCertFile: pki/tls.crt\ntlsPrivateKeyFile: pki/tls.key"
	cluster.EnterWith(cluster.Options{Nodes: []cluster.NodeOptions{signed, node}})
	os.Exit(m.Run())
}

// The two causes of eviction share one run, since each takes most of a minute of waiting.
func TestLogsGetNoPodEvicted(t *testing.T) {
	// The archive is on, since the files that it keeps open for the start of a flood take space too.
	agent := cluster.StartAgentWithAPI(t, "nodeLogMinFree: auto\narchive: {ttl: 1h}", "--kubelet-service-account=default/default")
	limited := cluster.Load{Name: "limited", StorageLimit: fmt.Sprint(storageLimit), Args: []string{"-rate=0.25"}, Held: true}
	flood := cluster.Loads("flood", 3, "-rate=2")
	cluster.StartLoads(t, withTwins(append(flood, limited)...)...)
	limitedLogs := lines.Sample(t, limited.Dir(t))
	leastFree := watchFreeSpace(t)

	// With a head start, its twin passes its own limit before disk pressure can evict it.
	cluster.Release(t, withTwins(limited)...)
	awaitWritten(t, agent, limited, storageLimit/2)
	cluster.Release(t, withTwins(flood...)...)

	t.Run("the kubelet alone evicts", func(t *testing.T) {
		awaitEviction(t, "limited", "Pod ephemeral local storage usage exceeds the total limit")
		awaitEviction(t, "flood", "The node was low on resource: ephemeral-storage")
	})

	// These amounts take two of the kubelet's checks longer to write than those that got the twins evicted.
	awaitWritten(t, agent, limited, 2*storageLimit)
	for _, load := range flood {
		awaitWritten(t, agent, load, 80<<20)
	}
	wantRunning(t, append(flood, limited)...)

	t.Run("a pod's logs stay within half its limit", func(t *testing.T) {
		peak := limitedLogs.Peak().Total
		t.Logf("the logs took at most %.2f of the limit", float64(peak)/storageLimit)
		if peak > storageLimit/2 {
			t.Errorf("the logs took %d bytes", peak)
		}
	})
	t.Run("free space stays above the kubelet's threshold", func(t *testing.T) {
		free := leastFree()
		t.Logf("at least %.1f MiB stayed free; the kubelet evicts below %d", float64(free)/(1<<20), evictBelow>>20)
		if free < evictBelow {
			t.Error("only the timing of the kubelet's checks spared the pods")
		}
		rotated := agent.Metric("sweepd_rotations_total", `reason="budget"`)
		dropped := agent.Metric("sweepd_dropped_bytes_total", `reason="node_min_free"`)
		if rotated == 0 && dropped == 0 {
			t.Error("nodeLogMinFree never had to act, so the flood was too small")
		}
	})
}

// withTwins returns the loads, which are for the node with sweepd, and a twin of each for the other node.
func withTwins(loads ...cluster.Load) []cluster.Load {
	all := slices.Clone(loads)
	for _, twin := range loads {
		twin.Node = kubeletAlone
		twin.Name += "-twin"
		all = append(all, twin)
	}
	return all
}

// evictions returns the messages of a node's Evicted Events for the pods whose names start so.
func evictions(t *testing.T, node, prefix string) (messages []string) {
	const columns = `--output=jsonpath={range .items[*]}{.source.host} {.involvedObject.name}: {.message}{"\n"}{end}`
	for line := range strings.Lines(cluster.Kubectl(t, "get", "events", "--field-selector=reason=Evicted", columns)) {
		if strings.HasPrefix(line, node+" "+prefix) {
			messages = append(messages, strings.TrimSpace(line))
		}
	}
	return messages
}

func awaitEviction(t *testing.T, prefix, cause string) {
	t.Helper()
	program.Eventually(t, patience, func() error {
		messages := strings.Join(evictions(t, kubeletAlone, prefix), "\n")
		if !strings.Contains(messages, cause) {
			time.Sleep(3 * time.Second) // Each try is a process.
			return fmt.Errorf("under the kubelet alone, no pod was evicted with %q: %s", cause, messages)
		}
		t.Log(messages)
		return nil
	})
}

func wantNoEviction(t *testing.T) {
	t.Helper()
	if messages := evictions(t, withSweepd, ""); len(messages) > 0 {
		t.Fatalf("with sweepd, pods were evicted: %q", messages)
	}
}

func wantRunning(t *testing.T, loads ...cluster.Load) {
	t.Helper()
	wantNoEviction(t)
	const phaseAndRestarts = "--output=jsonpath={.status.phase} {.status.containerStatuses[0].restartCount}"
	for _, load := range loads {
		if state := cluster.Kubectl(t, "get", "pod", load.Name, phaseAndRestarts); state != "Running 0" {
			t.Errorf("the phase and the restarts of %s are %s", load.Name, state)
		}
	}
}

// awaitWritten waits until a pod has logged that much. An eviction on its node ends the test.
func awaitWritten(t *testing.T, agent *program.Process, load cluster.Load, bytes float64) {
	t.Helper()
	program.Eventually(t, patience, func() error {
		written := agent.Metric("sweepd_container_log_written_bytes_total", `pod="`+load.Name+`"`)
		if written >= bytes {
			return nil
		}
		wantNoEviction(t)
		time.Sleep(2 * time.Second) // Each try is a process.
		return fmt.Errorf("%s has written %g bytes of %g", load.Name, written, bytes)
	})
}

// watchFreeSpace samples the disk of the node with sweepd. The function that it returns ends that, and gives the lowest figure.
func watchFreeSpace(t *testing.T) (least func() int64) {
	stop, result := make(chan struct{}), make(chan int64, 1)
	go func() {
		lowest := int64(1 << 62)
		defer func() { result <- lowest }()
		for tick := time.Tick(50 * time.Millisecond); ; {
			_, free, _ := logdir.Root{Path: cluster.PodLogs}.Space() // A failure reads as a full disk.
			lowest = min(lowest, free)
			select {
			case <-tick:
			case <-stop:
				return
			case <-t.Context().Done():
				return
			}
		}
	}()
	return func() int64 {
		close(stop)
		return <-result
	}
}
