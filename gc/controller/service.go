package controller

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/daemon"
)

// service is the program under one set of settings.
type service struct {
	*Program
	cfg config.Controller
	// election is nil if this replica works without one.
	election *election
	// working is nil between terms.
	working atomic.Pointer[[]daemon.Service]
}

// NewService returns the program under one set of settings, for daemon.Run.
func (p *Program) NewService(cfg config.Controller) (daemon.Service, error) {
	s := &service{Program: p, cfg: cfg}
	// A dry run must neither write the Lease nor take the work from a real controller.
	if cfg.LeaderElection.LeaderElect && !cfg.DryRun {
		namespace := cmp.Or(cfg.LeaderElection.ResourceNamespace, p.namespace)
		s.election = newElection(p.client.Typed.CoordinationV1(), namespace, p.log)
	}
	return s, nil
}

func (s *service) Run(ctx context.Context) error {
	if s.cfg.DryRun {
		s.log.Info("dry run: nothing will be changed")
	}
	if s.election == nil {
		return s.lead(ctx)
	}
	return s.election.Run(ctx, s.lead)
}

// lead builds the controllers afresh, since what an earlier term knew is stale, and runs them until ctx ends.
func (s *service) lead(ctx context.Context) error {
	sender := newEventSender(s.client.Typed.CoreV1(), s.log, s.metrics.droppedEvents)
	sendCtx, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	var sending sync.WaitGroup
	defer sending.Wait()
	defer stopSending() // After the controllers, whose last Events it still sends.
	sending.Go(func() { sender.Run(sendCtx) })

	built, err := s.Build(s.cfg, sender.Record)
	if err != nil {
		return err
	}
	var controllers []daemon.Service
	for _, controller := range built.Controllers {
		controllers = append(controllers, controller)
	}
	// With every feature off, the controller has no right to watch anything.
	if len(controllers) > 0 {
		controllers = append(controllers, built.Policy)
	} else {
		s.log.Warn("no feature is on, so nothing is deleted or retried: set finishedJobs, finishedPods, retries, nodeObjects, rules or expiry")
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, controller := range controllers {
		group.Go(func() error { return controller.Run(ctx) })
	}
	s.working.Store(&controllers)
	s.metrics.leading.Set(1)
	<-ctx.Done()
	s.metrics.leading.Set(0)
	s.working.Store(nil)
	return group.Wait()
}

func (s *service) Healthy() error { return s.checkAll(daemon.Service.Healthy) }

func (s *service) Ready() error {
	switch {
	case s.working.Load() != nil:
		return s.checkAll(daemon.Service.Ready)
	case s.election != nil:
		return s.election.Ready()
	}
	return errors.New("starting")
}

func (s *service) checkAll(check func(daemon.Service) error) error {
	var problems []error
	if controllers := s.working.Load(); controllers != nil {
		for _, controller := range *controllers {
			problems = append(problems, check(controller))
		}
	}
	return errors.Join(problems...)
}
