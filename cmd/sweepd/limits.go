package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/gc/node"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
)

// nodeLimits joins the settings with what the kubelet has said. It outlives every change of settings.
type nodeLimits struct {
	answer func() kubelet.Answer
	// follow starts asking the kubelet, once.
	follow func()
	// hasAccount is set if there is a service account just for asking.
	hasAccount bool
	metrics    *kubelet.Metrics
	// changed gets a value after the kubelet's answer has changed.
	changed chan struct{}

	mu       sync.Mutex
	settings config.Agent
}

// newNodeLimits asks the kubelet from when the settings first call for it, until ctx ends.
func newNodeLimits(ctx context.Context, flags *nodeFlags, log *slog.Logger, metrics *agentMetrics) (*nodeLimits, error) {
	l := &nodeLimits{
		follow: func() {}, hasAccount: flags.kubeletAccount != "", metrics: metrics.limits, changed: make(chan struct{}, 1),
	}
	switch client, err := flags.kubeletClient(metrics.api); {
	case errors.Is(err, kubelet.ErrAccountName):
		return nil, cli.Usage(err)
	case err != nil:
		// Rotation must not depend on credentials.
		l.answer = func() kubelet.Answer { return kubelet.Answer{GaveUp: true, Problem: err.Error()} }
	case client == nil:
		l.answer = kubelet.NoAPIServer
	default:
		follower := kubelet.NewFollower(client, log)
		l.answer = follower.Answer
		l.follow = sync.OnceFunc(func() { go follower.Run(ctx, l.answered) })
	}
	return l, nil
}

// use takes the settings that are in force.
func (l *nodeLimits) use(settings config.Agent) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settings = settings
	l.metrics.Set(kubelet.Resolve(settings, l.answer()))
	// Even with both limits set, the kubelet's size tells the rotator when the kubelet will take a file.
	if kubelet.IsNeeded(settings) || l.hasAccount {
		l.follow()
	}
}

func (l *nodeLimits) answered() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.metrics.Set(kubelet.Resolve(l.settings, l.answer()))
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

func (l *nodeLimits) effective() kubelet.Effective {
	l.mu.Lock()
	defer l.mu.Unlock()
	return kubelet.Resolve(l.settings, l.answer())
}

// ready keeps a surge upgrade from ending an agent that has its limits for one that has none yet.
func (l *nodeLimits) ready() error {
	if limits := l.effective(); limits.Has(kubelet.Unknown) {
		return errors.New("waiting for the kubelet's limits: " + limits.String())
	}
	return nil
}

func (l *nodeLimits) forReport() node.Limits {
	limits := l.effective()
	return node.Limits{
		MaxSize: limits.MaxSize, MaxSizeSource: string(limits.MaxSizeSource),
		MaxFiles: limits.MaxFiles, MaxFilesSource: string(limits.MaxFilesSource),
		Problem: limits.Problem,
	}
}

func (l *nodeLimits) log(log *slog.Logger, settings config.Agent) {
	limits := kubelet.Resolve(settings, l.answer())
	log.Info("looking after the logs", "dir", settings.PodLogsDir,
		"maxSize", units.Size(limits.MaxSize).String(), "maxFiles", limits.MaxFiles,
		"maxSizeSource", limits.MaxSizeSource, "maxFilesSource", limits.MaxFilesSource, "problem", limits.Problem)
}

// rotationLimits are what the rotator needs of the settings and the kubelet's answer.
type rotationLimits struct {
	maxSize  int64
	maxFiles int
	unknown  bool
	// kubeletMaxSize is zero if it is not known.
	kubeletMaxSize int64
	floor          kubelet.Floor
}

// forRotator puts a limit that is never reached in place of one that is unknown.
func (l *nodeLimits) forRotator(settings config.Agent) rotationLimits {
	const noSizeLimit, noFilesLimit = 1 << 40, 1 << 20
	answer := l.answer()
	effective := kubelet.Resolve(settings, answer)
	return rotationLimits{
		maxSize:        cmp.Or(effective.MaxSize, noSizeLimit),
		maxFiles:       cmp.Or(effective.MaxFiles, noFilesLimit),
		unknown:        effective.Has(kubelet.Unknown),
		kubeletMaxSize: int64(answer.Limits.MaxSize),
		floor:          kubelet.FloorOf(settings, answer),
	}
}
