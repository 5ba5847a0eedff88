package main

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/assembly"
	"github.com/sweepd/sweepd/gc/events"
	"github.com/sweepd/sweepd/gc/leader"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/daemon"
)

// program holds what outlives a change of settings.
type program struct {
	// shared lacks the settings, and the way to send Events.
	shared  assembly.Options
	metrics metrics
}

// metrics are those that belong to no controller.
type metrics struct {
	events  *events.Metrics
	leading prometheus.Gauge
}

func newProgram(d *daemon.Daemon, api *rest.Config, namespace string) *program {
	return &program{
		shared: assembly.Options{API: api, Namespace: namespace, Log: d.Log, Metrics: assembly.NewMetrics(d.Registry)},
		metrics: metrics{
			events: events.NewMetrics(d.Registry),
			leading: promauto.With(d.Registry).NewGauge(prometheus.GaugeOpts{
				Name: "sweepd_controller_leader", Help: "1 on the replica that does the work.",
			}),
		},
	}
}

// service is the program under one set of settings.
type service struct {
	shared  assembly.Options
	metrics metrics
	client  *apicache.Client
	// election is nil if this replica works without one.
	election *leader.Election
	// working is nil between terms.
	working atomic.Pointer[[]daemon.Service]
}

func (p *program) newService(settings config.Controller) (daemon.Service, error) {
	client, err := apicache.NewClient(p.shared.API, p.shared.Log, nil)
	if err != nil {
		return nil, err
	}
	s := &service{shared: p.shared, metrics: p.metrics, client: client}
	s.shared.Settings = settings
	// A dry run must neither write the Lease nor take the work from a real controller.
	if settings.LeaderElection.LeaderElect && !settings.DryRun {
		namespace := cmp.Or(settings.LeaderElection.ResourceNamespace, p.shared.Namespace)
		s.election = leader.New(client.Typed.CoordinationV1(), namespace, p.shared.Log)
	}
	return s, nil
}

func (s *service) Run(ctx context.Context) error {
	if s.shared.Settings.DryRun {
		s.shared.Log.Info("dry run: nothing will be changed")
	}
	if s.election == nil {
		return s.lead(ctx)
	}
	return s.election.Run(ctx, s.lead)
}

// lead builds the controllers afresh, since what an earlier term knew is stale, and runs them until ctx ends.
func (s *service) lead(ctx context.Context) error {
	sender := events.NewSender(s.client.Typed.CoreV1(), s.shared.Log, s.metrics.events)
	sendCtx, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	var sending sync.WaitGroup
	defer sending.Wait()
	defer stopSending() // After the controllers, whose last Events it still sends.
	sending.Go(func() { sender.Run(sendCtx) })

	options := s.shared
	options.Record = sender.Record
	built, err := assembly.New(options)
	if err != nil {
		return err
	}
	var controllers []daemon.Service
	for _, controller := range built.Controllers {
		controllers = append(controllers, controller)
	}
	// With every feature off, the controller has no right to watch anything.
	if len(controllers) > 0 {
		controllers = append(controllers, built.Namespaces)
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
