//go:build e2e

// Package history reads real containers' logs back with `sweepd logs`, while they run and after they are gone.
package history

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

func TestMain(m *testing.M) {
	cluster.Enter(cluster.KeepAll)
	os.Exit(m.Run())
}

func logs(t *testing.T, config string, args ...string) *exec.Cmd {
	command := exec.Command(program.Build(t, "cmd/sweepd"), append([]string{"logs", "--config", config}, args...)...)
	command.Env = []string{}
	return command
}

func wantWhole(t *testing.T, config, pod string, count int) {
	t.Helper()
	var tally lines.Tally
	command := logs(t, config, "default/"+pod)
	command.Stdout = &tally
	reader := program.StartCommand(t, command)
	if status, err := reader.Wait(), tally.Whole(count); status != 0 || err != nil {
		t.Errorf("sweepd logs of %s: exit status %d, %v\n%s", pod, status, err, reader.Log.String())
	}
}

func TestFollowingAcrossAHundredRotationsAndReadingThemBack(t *testing.T) {
	config := cluster.Settings(t, cluster.KeepAll+"containerLogMaxSize: 2Mi\ncontainerLogCompressDelay: 0s")
	agent := cluster.LaunchAgent(t, config)
	agent.AwaitReady()
	load := cluster.Load{Name: "followed", Args: []string{"-rate=6"}, Held: true}
	cluster.StartLoads(t, load)

	output, err := os.Create(filepath.Join(t.TempDir(), "followed"))
	program.Must(t, err)
	defer output.Close()
	command := logs(t, config, "default/followed", "-f")
	command.Stdout = output
	follower := program.StartCommand(t, command)
	cluster.Release(t, load)
	agent.AwaitMetric(101, "sweepd_rotations_total")
	last := load.Finish(t)
	unread, err := os.Open(output.Name())
	program.Must(t, err)
	defer unread.Close()
	var followed lines.Tally
	program.Eventually(t, time.Minute, func() error {
		_, err := io.Copy(&followed, unread)
		program.Must(t, err)
		return followed.Whole(last)
	})
	follower.Stop(syscall.SIGINT)
	if said := follower.Log.String(); said != "" {
		t.Errorf("sweepd logs -f said: %s", said)
	}

	if files := cluster.WholeFiles(t, lines.ReadMixed, load); len(files) < 100 {
		t.Errorf("only %d files", len(files))
	}
	wantWhole(t, config, load.Name, last)
}

func awaitNone(t *testing.T, pattern string) {
	t.Helper()
	program.Eventually(t, 3*time.Minute, func() error {
		if left, _ := filepath.Glob(pattern); len(left) > 0 {
			return fmt.Errorf("%d are left, such as %s", len(left), left[0])
		}
		return nil
	})
}

func TestDeletedPodsStayReadableForTheTTL(t *testing.T) {
	const count = 2000
	config := cluster.Settings(t, "containerLogMaxSize: 256Ki\narchive: {ttl: 1h}")
	agent := cluster.LaunchAgent(t, config)
	agent.AwaitReady()
	var loads []cluster.Load
	for i := range 20 {
		loads = append(loads, cluster.Load{Name: fmt.Sprint("brief-", i), Args: []string{fmt.Sprint("-lines=", count)}})
	}
	cluster.StartLoads(t, loads...)
	for _, load := range loads {
		load.Printed(t)
	}
	cluster.DeleteLoads(t, loads...)
	awaitNone(t, filepath.Join(cluster.PodLogs, "default_brief-*"))
	for _, load := range loads {
		wantWhole(t, config, load.Name, count)
	}

	const archived = "/var/log/sweepd/v1/default_brief-*"
	if dirs, _ := filepath.Glob(archived); len(dirs) != len(loads) {
		t.Fatalf("the archive has %q, want %d pods", dirs, len(loads))
	}

	// A TTL that is short from the start would race the kubelet, which takes up to a minute.
	settings, err := os.ReadFile(config)
	program.Must(t, err)
	program.Must(t, os.WriteFile(config+"~", []byte(strings.Replace(string(settings), "ttl: 1h", "ttl: 3s", 1)), 0o644))
	program.Must(t, os.Rename(config+"~", config)) // The agent must never see the file empty.
	awaitNone(t, archived)
	if output, err := logs(t, config, "default/brief-0").CombinedOutput(); err == nil || !strings.Contains(string(output), "no pod brief-0 in the namespace default") {
		t.Errorf("sweepd logs does not say that the pod is gone: %v: %.200s", err, output)
	}
	agent.AwaitMetric(1, "sweepd_dropped_bytes_total", `reason="archive_ttl"`)
}
