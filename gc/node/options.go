package node

import (
	"log/slog"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc/node/internal/report"
	"github.com/sweepd/sweepd/internal/config/limits"
)

// Options configure a Collector.
type Options struct {
	Runtime *cri.Client
	// PodLogsDir holds the pods' logs.
	PodLogsDir string
	// LinksDir is where the kubelet links to them, which on a node is /var/log/containers.
	// It may be empty. PodLogsDir's sibling, containers, is searched in any case.
	LinksDir string
	// API may be nil. Then no pod is taken for gone, and nothing is reported.
	API      *rest.Config
	NodeName string

	// Interval is the time between two passes. Zero turns collection off.
	Interval time.Duration
	// MinAge is how long a thing must have been still before it goes.
	MinAge time.Duration
	DryRun bool
	// ReportInterval is the least time between two writes of the report. Zero turns the report and Events off.
	ReportInterval time.Duration

	// Archive is called with a container's directory below PodLogsDir before logs
	// go from it. An error keeps them. It may be nil.
	Archive func(containerDir string) error
	// Rotation tells the report how rotation fares. It may be nil.
	Rotation func() Rotation
	// SettingsFailure tells the report why the agent's newest settings are not in force, if so. It may be nil.
	SettingsFailure func() error
	// Limits tells the report which log limits are in force. It may be nil.
	Limits func() Limits
	// OnPods gets what all the node's pods say about their logs, at first and after each change. It may be nil.
	// It is not called without API, nor with both Interval and ReportInterval zero.
	OnPods func(map[cri.Pod]PodLimits)
	// Log and Metrics may be nil.
	Log     *slog.Logger
	Metrics *Metrics
}

// PodLimits are a pod's log annotations and ephemeral-storage limits.
type PodLimits = limits.Pod

// Rotation is the state of the node's running logs.
type Rotation struct {
	// Writers are the running containers, loudest first.
	Writers []Writer
	// Failure and BudgetFailure are set while rotating, or keeping the node's disk budget, keeps failing.
	Failure, BudgetFailure error
	// ObserveOnly says that nothing is rotated or dropped. WouldDropBytes is then what the limits would drop.
	ObserveOnly    bool
	WouldDropBytes int64
}

// Limits are the node's log limits. A source is setting, kubelet, default or unknown.
type Limits struct {
	MaxSize        int64
	MaxSizeSource  string
	MaxFiles       int
	MaxFilesSource string
	// Problem says why the kubelet's limits could not be learnt, if a source is default or unknown.
	Problem string
}

// Writer is a container that writes a log.
type Writer struct {
	Pod            cri.Pod
	Name           string
	Bytes          int64
	BytesPerSecond float64
	// Loud is true during a flood.
	Loud bool
	// These are reported only with ObserveOnly: its largest live file so far, the limit for that, and what its limits would drop.
	LargestFileBytes, LimitBytes, WouldDropBytes int64
}

func (o Options) linksDirs() []string {
	sibling := filepath.Join(o.PodLogsDir, "..", "containers")
	if o.LinksDir == "" {
		return []string{sibling}
	}
	return []string{o.LinksDir, sibling}
}

// agentState asks the rest of the agent for its part of the report.
func (o Options) agentState() (agent report.Agent) {
	if o.SettingsFailure != nil {
		agent.SettingsFailure = o.SettingsFailure()
	}
	if o.Limits != nil {
		l := o.Limits()
		agent.LimitsProblem = l.Problem
		agent.Limits = nodeapi.Limits{
			MaxSizeBytes: l.MaxSize, MaxSizeSource: l.MaxSizeSource,
			MaxFiles: l.MaxFiles, MaxFilesSource: l.MaxFilesSource,
		}
	}
	if o.Rotation == nil {
		return agent
	}
	rotation := o.Rotation()
	agent.RotationFailure, agent.BudgetFailure = rotation.Failure, rotation.BudgetFailure
	for _, w := range rotation.Writers {
		agent.Loudest = append(agent.Loudest, nodeapi.LoudContainer{
			Namespace: w.Pod.Namespace, Pod: w.Pod.Name, Container: w.Name,
			BytesPerSecond: int64(w.BytesPerSecond), LogBytes: w.Bytes, Loud: w.Loud,
		})
	}
	if rotation.ObserveOnly {
		agent.Observed = rotation.observed()
	}
	return agent
}

func (r Rotation) observed() *nodeapi.Observed {
	var containers []nodeapi.ObservedContainer
	for _, w := range r.Writers {
		containers = append(containers, nodeapi.ObservedContainer{
			Namespace: w.Pod.Namespace, Pod: w.Pod.Name, Container: w.Name,
			LargestFileBytes: w.LargestFileBytes, LimitBytes: w.LimitBytes, WouldDropBytes: w.WouldDropBytes,
		})
	}
	return report.Summarize(containers, r.WouldDropBytes)
}
