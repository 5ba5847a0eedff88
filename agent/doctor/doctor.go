// Package doctor owns the checks of `sweepd doctor`: whether an agent with
// these settings can work on this node, and what to mend if not.
//
// It changes no log. Its only traces are scratch files, which are gone when it returns, and one small object in the bucket.
package doctor

import (
	"context"
	"time"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// askTimeout bounds the questions to the runtime, and those to the API server.
const askTimeout = 10 * time.Second

// Node is what to examine.
type Node struct {
	Settings config.Agent
	// Rejection says why the agent would refuse the configuration. Settings are then its valid part.
	Rejection error
	Runtime   *cri.Client
	Kubelet   kubelet.Answer
	// API is nil without credentials, and if APIFailure says that they cannot be used.
	API        *nodeapi.Client
	APIFailure error
	// LinksDir is where the kubelet links to the logs.
	LinksDir string
	Now      time.Time
}

// Examine runs every check. A new one is a function that returns findings, and a line here.
func Examine(ctx context.Context, node Node) Report {
	settings := node.Settings
	logs := logdir.Root{Path: settings.PodLogsDir}
	limits := kubelet.Resolve(settings, node.Kubelet)
	running, ofRuntime := checkRuntime(ctx, node.Runtime, logs)

	var report Report
	report.add("settings", checkSettings(settings, node.Rejection)...)
	report.add("runtime", ofRuntime...)
	report.add("limits", checkLimits(settings, limits, node.Kubelet)...)
	containers, err := logs.Containers(nil)
	if unlistable := checkListable(logs); unlistable != nil {
		// Every other check of the disk would fail for the same cause.
		report.add("permissions", *unlistable)
	} else {
		report.add("permissions", checkPermissions(settings, containers, err, running)...)
		report.add("agent", checkAgent(ctx, settings))
		report.add("leases", checkLeases(logs, running))
		report.add("compression", checkCompression(settings, running))
		report.add("hard-links", checkHardLinks(settings))
		report.add("space", checkSpace(settings, node.Kubelet, len(running))...)
		report.add("inotify", checkInotify(logs, len(running)))
		report.add("logrotate", checkLogrotate(logs, containers, node.LinksDir, node.Now))
		report.add("readers", checkTracking(settings, len(running)), checkStalledReaders(logs, containers, node.Now))
	}
	report.add("links", checkLinksDir(settings, node.LinksDir)...)
	report.add("api", checkAPI(ctx, settings, node.API, node.APIFailure)...)
	report.add("bucket", checkBucket(ctx, settings, node.API)...)
	return report
}

func checkSettings(settings config.Agent, rejection error) []Finding {
	var findings []Finding
	if rejection != nil {
		findings = append(findings, fault(rejection.Error(),
			"Correct the file. A running agent keeps its older settings, and a new one does not start. The checks below leave the bad values out"))
	}
	for _, problem := range settings.Warnings() {
		findings = append(findings, warning(problem.Field+": "+problem.Detail, "Change "+problem.Field))
	}
	return orOK(findings, "The configuration is valid")
}
