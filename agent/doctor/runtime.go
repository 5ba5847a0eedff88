package doctor

import (
	"context"
	"errors"
	"fmt"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logstore/logdir"
)

const runtimeRemedy = "Set containerRuntimeEndpoint (in the chart, agent.runtime) to the kubelet's socket, and check that the runtime is up. " +
	"For `permission denied`, run as root, and under SELinux as spc_t"

// checkRuntime also returns the live files of the running containers, as paths below podLogsDir.
func checkRuntime(ctx context.Context, runtime *cri.Client, logs logdir.Root) (running []string, findings []Finding) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	name, err := runtime.RuntimeName(ctx)
	if err != nil {
		return nil, []Finding{fault("The runtime does not answer: "+err.Error(), runtimeRemedy)}
	}
	paths, err := runningLogs(ctx, runtime)
	if err != nil {
		return nil, []Finding{fault(fmt.Sprintf("%s does not tell its containers: %v", name, err), runtimeRemedy)}
	}

	var outside, irregular []string
	for _, path := range paths {
		live, err := logs.Relative(path)
		if err != nil {
			outside = append(outside, path)
		} else if _, err := logs.Peek(live); errors.Is(err, logdir.ErrNotRegular) {
			irregular = append(irregular, path)
		} else {
			running = append(running, live)
		}
	}
	if len(paths) == 0 {
		findings = append(findings, warning(name+" runs no container of a pod",
			"If this node has pods, the kubelet uses another runtime: set containerRuntimeEndpoint to its socket"))
	}
	if len(outside) > 0 {
		findings = append(findings, fault(fmt.Sprintf("Logs outside podLogsDir (%s) are not rotated: %s", logs.Path, clip.List(outside)),
			"Set podLogsDir to the kubelet's"))
	}
	if len(irregular) > 0 {
		findings = append(findings, fault("Logs that are no regular files, such as cri-dockerd's symlinks, are not rotated: "+clip.List(irregular),
			"Set the limits in Docker, or move the node to containerd or CRI-O"))
	}
	return running, orOK(findings, fmt.Sprintf("%s answers; running containers: %d", name, len(running)))
}

func runningLogs(ctx context.Context, runtime *cri.Client) ([]string, error) {
	containers, err := runtime.Containers(ctx, cri.Filter{})
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, c := range containers {
		if c.State != cri.Running || c.Pod.UID == "" {
			continue
		}
		status, err := runtime.ContainerStatus(ctx, c.ID)
		if err != nil && !errors.Is(err, cri.ErrNotFound) {
			return nil, err
		}
		if status.LogPath != "" {
			paths = append(paths, status.LogPath)
		}
	}
	return paths, nil
}
