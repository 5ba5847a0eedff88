package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/agent/lock"
	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/logstore/logdir"
)

const accessRemedy = "Run the agent as root, with the logs mounted for writing. " +
	"If another user owns them, set agent.capabilities to [DAC_OVERRIDE, CHOWN]. Under SELinux, run it as spc_t"

// checkListable returns nil if podLogsDir can be listed.
func checkListable(logs logdir.Root) *Finding {
	_, err := os.ReadDir(logs.Path)
	switch {
	case err == nil:
		return nil
	case os.IsPermission(err):
		return new(fault("podLogsDir cannot be listed: "+err.Error(), accessRemedy))
	}
	return new(fault("podLogsDir cannot be listed: "+err.Error(),
		"Set podLogsDir to the kubelet's. In a pod, agent.logDirs must hold it, and the target of any symlink on the way"))
}

// checkPermissions asks the kernel whether this process may change each directory of logs, and read each live file.
func checkPermissions(settings config.Agent, containers []logdir.Container, listErr error, running []string) []Finding {
	var refused []string
	var cause error
	try := func(path string, mode uint32) {
		path = filepath.Join(settings.PodLogsDir, path)
		if err := logdir.IgnoreGone(unix.Access(path, mode)); err != nil {
			refused, cause = append(refused, path), err
		}
	}
	const change = unix.R_OK | unix.W_OK | unix.X_OK
	try(".", change)
	for _, container := range containers {
		try(container.Dir(), change)
	}
	for _, live := range running {
		try(live, unix.R_OK)
	}

	var findings []Finding
	if listErr != nil {
		findings = append(findings, fault(fmt.Sprintf("Some pods' directories cannot be listed: %.300s", listErr.Error()), accessRemedy))
	}
	if len(refused) > 0 {
		findings = append(findings, fault(fmt.Sprintf("User %d cannot work on %s: %v", os.Geteuid(), clip.List(refused), cause), accessRemedy))
	}
	return orOK(findings, fmt.Sprintf("User %d can read and change the logs in %s", os.Geteuid(), settings.PodLogsDir))
}

func checkAgent(ctx context.Context, settings config.Agent) Finding {
	if settings.ObserveOnly {
		return ok("observeOnly is on, so the agent takes no lock and changes nothing")
	}
	if lock.IsClaimed(ctx, settings.PodLogsDir) {
		return ok("An agent holds the node's lock")
	}
	return warning("No agent of this version holds the node's lock", "If one should be at work here, read its log")
}

func checkLinksDir(settings config.Agent, dir string) []Finding {
	const remedy = "Add it, or a directory above it, to agent.logDirs"
	err := unix.Access(dir, unix.R_OK|unix.W_OK|unix.X_OK)
	if err == nil {
		return []Finding{ok("Links can be made and removed in " + dir)}
	}
	var findings []Finding
	if settings.GC.Interval > 0 {
		findings = append(findings, warning(fmt.Sprintf("Dangling links in %s are not collected: %v", dir, err), remedy))
	}
	if settings.ContainerLogCatchUp && settings.TrackReaders {
		findings = append(findings, warning(
			fmt.Sprintf("Catch-up files get no link in %s, so a collector that looks only there, such as Fluent Bit, misses their lines: %v", dir, err), remedy))
	}
	return orOK(findings, "Collection and catch-up are off, so no link is made or removed")
}
