//go:build e2e

package history

import (
	"fmt"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

func TestPreviousAgreesWithKubectlInACrashLoop(t *testing.T) {
	cluster.Apply(t, `{apiVersion: v1, kind: Pod, metadata: {name: crashing}, spec: {containers: [
  {name: main, image: "localhost/busybox:test", command: [sh, -c, "cat /proc/sys/kernel/random/uuid; exit 1"]}]}}`)
	t.Cleanup(func() { cluster.Kubectl(t, "delete", "pod", "crashing", "--now") })
	config := cluster.Settings(t, "")
	read := func(args ...string) string {
		output, _ := logs(t, config, append(args, "default/crashing")...).Output() // A failure prints nothing.
		return string(output)
	}
	// Only between two runs is kubectl's previous one the newest.
	program.Eventually(t, 3*time.Minute, func() error {
		want, err := program.Try("", "kubectl", "logs", "crashing", "--previous")
		if previous, newest := read("--previous"), read(); err == nil && (want == "" || previous != want || newest != want) {
			err = fmt.Errorf("kubectl's previous run printed %q, sweepd's %q, and its newest %q", want, previous, newest)
		}
		return err
	})
}
