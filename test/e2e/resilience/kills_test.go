//go:build e2e

package resilience

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

// killCount is a hundred, or KILLS.
func killCount(t *testing.T) int {
	t.Helper()
	text := cmp.Or(os.Getenv("KILLS"), "100")
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 {
		t.Fatalf("KILLS must be a whole number above 0, not %q", text)
	}
	return count
}

func TestAHundredKillsLoseNoLineAndLeaveNoScratchFile(t *testing.T) {
	// A small limit and no delay keep the agent busy, so that the kills find it at work.
	config := cluster.Settings(t, cluster.KeepAll+"containerLogMaxSize: 256Ki\ncontainerLogCompressDelay: 0s")
	loads := cluster.Loads("killed", 3, "-rate=1.5")
	cluster.StartLoads(t, loads...)
	cluster.Release(t, loads...)

	kills := killCount(t)
	cluster.KillAgents(t, config, kills)
	for _, load := range loads {
		load.Finish(t)
	}
	rotated, err := filepath.Glob(filepath.Join(cluster.PodLogs, "default_killed-*", "main", "0.log"+lines.SweepdSuffix))
	if t.Logf("%d killed agents rotated %d files", kills, len(rotated)); err != nil || len(rotated) < kills {
		t.Errorf("they had too little to do: %v", err)
	}

	cluster.LaunchAgent(t, config)
	cluster.AwaitCompressed(t, loads...)
	cluster.WholeFiles(t, lines.ReadMixed, loads...)
}

func TestKubectlLogsWorksForContainersThatExitAmidRotations(t *testing.T) {
	agent := cluster.StartAgent(t, "containerLogMaxSize: 256Ki\ncontainerLogCompressDelay: 0s")
	cluster.Apply(t, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: restarts}
spec:
  restartPolicy: OnFailure
  terminationGracePeriodSeconds: 1
  volumes: [{name: state, emptyDir: {}}]
  containers:
    - name: main
      image: %s
      volumeMounts: [{name: state, mountPath: /state}]
      command: [sh, -c, 'test -e /state/ran && exec sleep 3600; touch /state/ran; for i in 1 2 3 4 5 6 7 8; do seq 7000; sleep 0.3; done; sleep 1; echo last words; exit 3']
`, cluster.Busybox))
	defer cluster.Kubectl(t, "delete", "pod", "restarts")
	agent.AwaitMetric(3, "sweepd_rotations_total")
	cluster.Kubectl(t, "wait", "pod/restarts", "--timeout=2m", "--for=jsonpath={.status.containerStatuses[0].restartCount}=1")
	program.Eventually(t, time.Minute, func() error {
		output, err := program.Try("", "kubectl", "logs", "restarts", "--previous", "--tail=1")
		if err == nil && strings.TrimSpace(output) != "last words" {
			err = fmt.Errorf("--previous ends with %q", output)
		}
		return err
	})
}
