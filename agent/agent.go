// Package agent builds the node's agent from its parts, applies each change of settings to them, and stops them.
//
// The API client, the pod watch, the Event sender and the kubelet's follower last as long as the program.
// A service holds the node's lock, and runs the rotator, the collector, the report and the log API's endpoint.
package agent

import (
	"context"
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/agent/pods"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc/node"
	"github.com/sweepd/sweepd/internal/daemon"
	"github.com/sweepd/sweepd/queue"
	"github.com/sweepd/sweepd/rotator"
)

// agent holds what outlives a change of settings.
type agent struct {
	*Node
	logAPI  LogAPI
	daemon  *daemon.Daemon
	metrics *metrics
	watch   *pods.Watch
	events  *nodeapi.Events
	// kubeletAnswer is what is known of the kubelet. followKubelet starts asking it, once.
	kubeletAnswer func() kubelet.Answer
	followKubelet func()
	// service is the newest that was built.
	service atomic.Pointer[service]
}

// metrics are registered once.
type metrics struct {
	active    prometheus.Gauge
	cri       *cri.Metrics
	queue     *queue.Metrics
	rotator   *rotator.Metrics
	collector *node.Metrics
	limits    *kubelet.Metrics
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	return &metrics{
		active: promauto.With(registerer).NewGauge(prometheus.GaugeOpts{
			Name: "sweepd_agent_active", Help: "1 while this agent works on the node, and 0 while it waits for another to leave.",
		}),
		cri:       cri.NewMetrics(registerer),
		queue:     queue.NewMetrics(registerer),
		rotator:   rotator.NewMetrics(registerer),
		collector: node.NewMetrics(registerer),
		limits:    kubelet.NewMetrics(registerer),
	}
}

// Run runs the agent until ctx ends.
func Run(ctx context.Context, d *daemon.Daemon, n *Node, logAPI LogAPI) error {
	tuneRuntime()
	a := &agent{Node: n, logAPI: logAPI, daemon: d, metrics: newMetrics(d.Registry), watch: pods.NewWatch(n.api), events: nodeapi.NewEvents()}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var group errgroup.Group
	background := func(run func(context.Context)) {
		group.Go(func() error {
			run(ctx)
			return nil
		})
	}

	// Rotation must not depend on credentials.
	switch reader, err := n.kubeletReader(); {
	case errors.Is(err, kubelet.ErrAccountName):
		return err
	case err != nil:
		a.kubeletAnswer = func() kubelet.Answer { return kubelet.Unaskable(err) }
		a.followKubelet = func() {}
	default:
		follower := kubelet.NewFollower(reader, n.log)
		a.kubeletAnswer = follower.Answer
		a.followKubelet = sync.OnceFunc(func() {
			background(func(ctx context.Context) { follower.Run(ctx, a.kubeletAnswered) })
		})
	}
	if n.api != nil {
		if err := d.AuthorizeScrapers(n.credentials); err != nil {
			n.log.Error("no scraper can be authorized", "err", err)
		}
		background(a.watch.Run)
		background(func(ctx context.Context) { a.events.Run(ctx, n.api, a.watch) })
	}
	group.Go(func() error {
		defer stop()
		return daemon.Run(ctx, d, n.Source, a.newService)
	})
	return group.Wait()
}

func (a *agent) kubeletAnswered() { a.service.Load().applyLimits() }

// tuneRuntime makes Go's runtime fit a small, mostly idle program, unless the environment has a say.
func tuneRuntime() {
	// It would size its caches for a node of a hundred cores. Any number of our own also stops it from rereading the cgroup's limit.
	const maxThreads = 4
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), maxThreads))
	}
	// Nothing reads the samples, which stay for good.
	runtime.MemProfileRate = 0
	// The heap is a few MiB and grows slowly, so collecting it sooner costs next to nothing.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}
