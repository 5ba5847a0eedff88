package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sweepd/sweepd/agent/lock"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/daemon"
	"github.com/sweepd/sweepd/internal/pause"
)

// service is the agent on one log directory. It holds the node's lock and the
// connection to the runtime through every change of the other settings.
type service struct {
	work    *work
	log     *slog.Logger
	metrics *agentMetrics
	logsDir string
	// observes is set if it changes nothing. It then takes no lock, which would write to logsDir and hold a working agent off.
	observes bool

	// The probes read these, and must not wait for a reload.
	runtime atomic.Pointer[cri.Client]
	waiting atomic.Pointer[error]

	mu       sync.Mutex
	settings config.Agent
	// working is set while the agent has the node to itself.
	working bool
}

var _ daemon.Reloader[config.Agent] = (*service)(nil)

func newService(settings config.Agent, work *work, log *slog.Logger, metrics *agentMetrics) (*service, error) {
	s := &service{
		work: work, log: log, metrics: metrics,
		logsDir: filepath.Clean(settings.PodLogsDir), observes: settings.ObserveOnly, settings: settings,
	}
	client, err := s.connect(settings)
	if err != nil {
		return nil, err
	}
	s.runtime.Store(client)
	work.limits.use(settings)
	return s, nil
}

func (s *service) connect(settings config.Agent) (*cri.Client, error) {
	return cri.New(cri.Options{Endpoint: settings.ContainerRuntimeEndpoint, Metrics: s.metrics.cri})
}

func (s *service) Run(ctx context.Context) error {
	defer func() { _ = s.runtime.Load().Close() }()
	release, err := s.awaitTurn(ctx)
	if err != nil {
		return nil // It was told to stop while it waited.
	}
	if err = s.startWork(); err == nil {
		err = s.followKubelet(ctx)
	}
	s.stopWork()
	release()
	s.work.reportStop() // Last, since the next agent waits for the lock.
	return err
}

func (s *service) awaitTurn(ctx context.Context) (release func(), err error) {
	waiting := func(reason error) {
		s.waiting.Store(&reason)
		s.log.Warn("waiting to start", "err", reason)
	}
	if !s.observes {
		return lock.Acquire(ctx, s.logsDir, s.log, waiting)
	}
	s.log.Info("observeOnly is on, so nothing on this node is changed")
	for {
		_, err := os.ReadDir(s.logsDir)
		if err == nil {
			return func() {}, nil
		}
		waiting(err)
		if !pause.For(ctx, time.Second) {
			return nil, ctx.Err()
		}
	}
}

func (s *service) startWork() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.working = true
	s.metrics.active.Set(1)
	if s.work.membership.api == nil {
		s.log.Info("there is no kubeconfig or service account, so no pod is taken for gone and nothing is reported")
	}
	return s.work.apply(s.settings, s.runtime.Load())
}

// followKubelet applies the kubelet's limits as they change, until ctx ends or the work fails.
func (s *service) followKubelet(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-s.work.failed:
			return err
		case <-s.work.limits.changed:
		}
		s.mu.Lock()
		err := s.work.applyLimits(s.runtime.Load())
		s.mu.Unlock()
		if err != nil {
			s.log.Error("cannot apply the kubelet's limits; the old ones stay in force", "err", err)
		}
	}
}

func (s *service) stopWork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.work.stop()
	s.working = false
	s.metrics.active.Set(0)
}

// Reload rejects a socket or a directory that this agent cannot reach, as when the pod has no mount for it.
func (s *service) Reload(ctx context.Context, next config.Agent) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := s.runtime.Load()
	client := current
	if next.ContainerRuntimeEndpoint != s.settings.ContainerRuntimeEndpoint {
		if client, err = s.connect(next); err != nil {
			return err
		}
		defer func() {
			if err == nil {
				_ = current.Close()
			} else {
				_ = client.Close()
			}
		}()
		if err := pingRuntime(ctx, client); err != nil {
			return fmt.Errorf("containerRuntimeEndpoint: %w", err)
		}
	}
	if filepath.Clean(next.PodLogsDir) != s.logsDir {
		if _, err := os.ReadDir(next.PodLogsDir); err != nil {
			return fmt.Errorf("podLogsDir: %w", err)
		}
		return daemon.ErrNeedsRestart
	}
	if next.ObserveOnly != s.observes {
		return daemon.ErrNeedsRestart // The lock has to be taken or let go.
	}
	if s.working {
		if err := s.work.apply(next, client); err != nil {
			return err
		}
	}
	s.settings = next
	s.work.limits.use(next)
	s.runtime.Store(client)
	return nil
}

func (s *service) Healthy() error {
	if rotation := s.work.rotator.Load(); rotation != nil {
		return rotation.Healthy()
	}
	return nil
}

func (s *service) Ready() error {
	if err := s.work.limits.ready(); err != nil {
		return err
	}
	if rotation := s.work.rotator.Load(); rotation != nil {
		return rotation.Ready()
	}
	switch reason := s.waiting.Load(); {
	case reason == nil:
		return errors.New("starting")
	case errors.Is(*reason, lock.ErrHeld):
		// A surge upgrade stops the old agent once the new one is ready, so that must mean able to work.
		err := pingRuntime(context.Background(), s.runtime.Load())
		if err != nil {
			// The kubelet's Event has only the probe's status code.
			s.log.Warn("not ready to take over: cannot reach the runtime", "err", err)
		}
		return err
	default:
		return *reason
	}
}

// pingRuntime makes a call that needs the CRI service, which a containerd that only Docker uses has turned off.
func pingRuntime(ctx context.Context, client *cri.Client) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	_, err := client.Containers(ctx, cri.Filter{PodUID: "none"})
	return err
}
