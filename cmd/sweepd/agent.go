package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc/node"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/daemon"
	"github.com/sweepd/sweepd/queue"
	"github.com/sweepd/sweepd/rotator"
)

// tuneRuntime makes Go's runtime fit a small, mostly idle program, unless the environment has a say.
func tuneRuntime() {
	// It would size its caches for a node of a hundred cores.
	const maxThreads = 4
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) > maxThreads {
		runtime.GOMAXPROCS(maxThreads)
	}
	// The heap is a few MiB and grows slowly, so collecting it sooner costs next to nothing.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}

func agentCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "agent",
		Short: "Rotate this node's container logs and collect what dead pods leave, until stopped",
		Args:  cobra.NoArgs,
	}
	flags, servingFlags := addNodeFlags(command), addServingFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		tuneRuntime()
		member, err := flags.membership()
		if err != nil {
			return err
		}
		d := daemon.New(command.ErrOrStderr())
		metrics := newAgentMetrics(d.Registry)
		limits, err := newNodeLimits(command.Context(), flags, d.Log, metrics)
		if err != nil {
			return err
		}
		serving, err := newServing(*servingFlags, flags, member, d.Log, metrics.api)
		if err != nil {
			return err
		}
		return daemon.Run(command.Context(), d, flags.source(), func(settings config.Agent) (daemon.Service, error) {
			return newService(settings, newWork(member, limits, serving, d.Log, metrics, d.Rejection), d.Log, metrics)
		})
	}
	return command
}

// agentMetrics are registered once, and outlive every change of settings.
type agentMetrics struct {
	active    prometheus.Gauge
	cri       *cri.Metrics
	queue     *queue.Metrics
	rotator   *rotator.Metrics
	collector *node.Metrics
	api       *nodeapi.Metrics
	limits    *kubelet.Metrics
}

func newAgentMetrics(registerer prometheus.Registerer) *agentMetrics {
	return &agentMetrics{
		active: promauto.With(registerer).NewGauge(prometheus.GaugeOpts{
			Name: "sweepd_agent_active", Help: "1 while this agent works on the node, and 0 while it waits for another to leave.",
		}),
		cri:       cri.NewMetrics(registerer),
		queue:     queue.NewMetrics(registerer),
		rotator:   rotator.NewMetrics(registerer),
		collector: node.NewMetrics(registerer),
		api:       nodeapi.NewMetrics(registerer),
		limits:    kubelet.NewMetrics(registerer),
	}
}
