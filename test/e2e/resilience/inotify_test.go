//go:build e2e

package resilience

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

func TestWithoutInotifyTimersDoTheWork(t *testing.T) {
	t.Parallel()
	for limit, allowed := range map[string]int{"max_inotify_instances": 0, "max_inotify_watches": 1} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			runtime := embedded.Start(t, embedded.Containerd)
			early := runtime.Run(embedded.Spec{Pod: "early"})
			// A user namespace has limits of its own, so the machine's stay as they are.
			command := exec.Command("unshare", "--user", "--map-root-user", "sh", "-c", fmt.Sprintf(`echo %d >/proc/sys/user/%s && exec "$@"`, allowed, limit),
				"sh", program.Build(t, "cmd/sweepd"), "agent", "--config", cluster.Settings(t, settingsFor(runtime)))
			command.Env = []string{"PATH=" + os.Getenv("PATH")}
			agent := program.StartCommand(t, command)
			agent.AwaitReady()
			agent.Log.Await(t, "cannot use inotify")

			for _, c := range []*embedded.Container{runtime.Run(embedded.Spec{Pod: "late"}), early} {
				lines.AwaitWhole(t, lines.Read, c.Path, c.Fill(t, smallLimit, 2))
			}
			agent.AwaitMetric(1, "sweepd_watch_fallbacks_total")
		})
	}
}

func TestWhatAnOverflowHidIsFound(t *testing.T) {
	t.Parallel()
	runtime := embedded.Start(t, embedded.Containerd)
	early := runtime.Run(embedded.Spec{Pod: "early"})
	agent := cluster.StartAgent(t, settingsFor(runtime))
	queued, err := strconv.Atoi(strings.TrimSpace(program.Run(t, "cat", "/proc/sys/fs/inotify/max_queued_events")))
	program.Must(t, err)

	agent.Signal(syscall.SIGSTOP)
	name := func(i int) string { return filepath.Join(runtime.PodLogs, fmt.Sprint("stranger-", i%2)) }
	program.Must(t, os.WriteFile(name(0), nil, 0o600))
	for i := range queued {
		program.Must(t, os.Rename(name(i), name(i+1)))
	}
	late := runtime.Run(embedded.Spec{Pod: "late"})
	early.Print(smallLimit)
	late.Print(smallLimit)
	agent.Signal(syscall.SIGCONT)

	agent.Log.Await(t, "inotify lost events")
	awaitRotated(t, early, ".gz")
	awaitRotated(t, late, ".gz")
}
