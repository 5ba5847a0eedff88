package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/agent/lock"
	"github.com/sweepd/sweepd/agent/pods"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/daemon"
	"github.com/sweepd/sweepd/internal/pause"
	"github.com/sweepd/sweepd/rotator"
)

// service is the agent on one log directory. It holds the node's lock and the
// connection to the runtime through every change of the other settings.
type service struct {
	*agent
	logsDir string
	// observes is set if it changes nothing. It then takes no lock, which would write to logsDir and hold a working agent off.
	observes bool

	// The probes read these, and must not wait for a reload. rotator is nil until the work starts.
	settings atomic.Pointer[config.Agent]
	runtime  atomic.Pointer[cri.Client]
	rotator  atomic.Pointer[rotator.Rotator]
	waiting  atomic.Pointer[error]
	// records is nil unless something needs the pods' records.
	records atomic.Pointer[pods.Recorder]

	// mu orders the changes of the parts. working is set while the agent has the node to itself.
	mu      sync.Mutex
	working bool
	parts
}

var _ daemon.Reloader[config.Agent] = (*service)(nil)

func (a *agent) newService(settings config.Agent) (daemon.Service, error) {
	s := &service{agent: a, logsDir: filepath.Clean(settings.PodLogsDir), observes: settings.ObserveOnly}
	client, err := s.connect(settings)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	a.service.Store(s)
	s.use(settings, client)
	return s, nil
}

// use puts settings and a runtime in force. It needs the lock.
func (s *service) use(settings config.Agent, client *cri.Client) {
	s.settings.Store(&settings)
	s.runtime.Store(client)
	s.metrics.limits.Set(s.limits())
	// Even with both limits set, the kubelet's size tells the rotator when the kubelet will take a file.
	// The archive needs its eviction thresholds.
	hasAccess := s.access.KubeletAccount != "" || s.access.KubeletFiles != (kubelet.Files{})
	if kubelet.IsNeeded(settings) || settings.LongestArchiveTTL() > 0 || hasAccess {
		s.followKubelet()
	}
}

func (s *service) limits() kubelet.Effective {
	return kubelet.Resolve(*s.settings.Load(), s.kubeletAnswer())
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
	s.startWork()
	<-ctx.Done()
	s.stopWork()
	release()
	s.reportStop() // Last, since the next agent waits for the lock.
	return nil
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

func (s *service) startWork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.working = true
	s.metrics.active.Set(1)
	if errors.Is(s.apiError, ErrNoAPIServer) {
		s.log.Info("there is no kubeconfig or service account, so no pod is taken for gone and nothing is reported")
	} else if s.apiError != nil {
		s.log.Error("going on without an API server", "err", s.apiError)
	}
	s.apply(*s.settings.Load(), s.runtime.Load())
}

// applyLimits brings the parts in line with a new answer of the kubelet.
func (s *service) applyLimits() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.metrics.limits.Set(s.limits())
	if s.working && limitsForRotator(*s.settings.Load(), s.kubeletAnswer()) != s.applied {
		s.apply(*s.settings.Load(), s.runtime.Load())
	}
}

func (s *service) stopWork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopParts()
	s.working = false
	s.metrics.active.Set(0)
}

// Reload rejects a socket or a directory that this agent cannot reach, as when the pod has no mount for it.
func (s *service) Reload(ctx context.Context, next config.Agent) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := s.runtime.Load()
	client := current
	if next.ContainerRuntimeEndpoint != s.settings.Load().ContainerRuntimeEndpoint {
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
		s.apply(next, client)
	}
	s.use(next, client)
	return nil
}

func (s *service) Healthy() error {
	if rotation := s.rotator.Load(); rotation != nil {
		return rotation.Healthy()
	}
	return nil
}

func (s *service) Ready() error {
	// A surge upgrade must not end an agent that has its limits for one that has none yet.
	if limits := s.limits(); limits.Asking {
		return errors.New("waiting for the kubelet's limits: " + limits.String())
	}
	if rotation := s.rotator.Load(); rotation != nil {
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
