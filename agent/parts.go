package agent

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/agent/report"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/node"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/internal/pause"
	"github.com/sweepd/sweepd/rotator"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

// lastReportTimeout bounds how long an API server can hold up the agent's exit.
const lastReportTimeout = 2 * time.Second

// part is a goroutine that runs for as long as its inputs stay the same.
type part[Inputs comparable] struct {
	inputs  Inputs
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (p *part[Inputs]) runsWith(inputs Inputs) bool { return p.cancel != nil && p.inputs == inputs }

// restart ends the running goroutine, and starts another.
func (p *part[Inputs]) restart(inputs Inputs, run func(context.Context)) {
	p.stop()
	ctx, cancel := context.WithCancel(context.Background())
	p.inputs, p.cancel = inputs, cancel
	p.running.Go(func() { run(ctx) })
}

func (p *part[Inputs]) stop() {
	if p.cancel != nil {
		p.cancel()
		p.cancel = nil
	}
	p.running.Wait()
}

// parts are a service's work.
type parts struct {
	rotation   part[*cri.Client]
	collection part[collectionInputs]
	serving    part[servingInputs]
	status     part[string]
	removal    part[struct{}]
	// applied are the limits that the rotator has.
	applied rotationLimits
	// reporter is nil while there is no report.
	reporter *report.Reporter
}

// collectionInputs are all that the collector and the report depend on. A new collector counts its passes afresh.
type collectionInputs struct {
	gc      config.GC
	report  config.Report
	runtime *cri.Client
}

// apply starts the parts, or brings them in line with new settings.
func (s *service) apply(settings config.Agent, runtime *cri.Client) {
	answer := s.kubeletAnswer()
	s.events.SetEnabled(s.api != nil && settings.Report.Interval > 0)
	s.applied = limitsForRotator(settings, answer)
	s.applyRotation(rotationSettings(settings, s.applied), runtime)
	if inputs := (collectionInputs{settings.GC, settings.Report, runtime}); !s.collection.runsWith(inputs) {
		s.restartCollection(inputs, settings)
	}
	if inputs := newServingInputs(settings, runtime); !s.serving.runsWith(inputs) {
		s.serving.restart(inputs, func(ctx context.Context) { s.recordAndServe(ctx, inputs, settings) })
	}
	if !s.status.runsWith(s.logsDir) {
		s.status.restart(s.logsDir, s.serveStatus)
	}
	if !settings.Bucket.IsOn() || s.observes || s.api == nil {
		s.removal.stop()
	} else if !s.removal.runsWith(struct{}{}) {
		s.removal.restart(struct{}{}, s.watchRemoval)
	}

	limits := kubelet.Resolve(settings, answer)
	s.log.Info("looking after the logs", "dir", settings.PodLogsDir,
		"maxSize", units.Size(limits.MaxSize).String(), "maxFiles", limits.MaxFiles,
		"maxSizeSource", limits.MaxSizeSource, "maxFilesSource", limits.MaxFilesSource, "problem", limits.Problem)
	if s.applied.gaveUp {
		s.log.Warn("the kubelet's limits are unknown. "+limits.Consequence(), "remedy", limits.Remedy())
	}
}

// applyRotation keeps the rotator running, unless the runtime is another.
func (s *service) applyRotation(settings config.Rotation, runtime *cri.Client) {
	settings.AwaitsPods = s.api != nil
	if s.rotation.runsWith(runtime) {
		s.rotator.Load().Reconfigure(settings)
		return
	}
	rotation := rotator.New(runtime, settings, rotator.Shared{
		Log: s.log, Metrics: s.metrics.rotator, QueueMetrics: s.metrics.queue, Notify: s.notify, Cluster: s.cluster(),
	})
	s.collection.stop() // It archives through the old rotator.
	s.rotation.stop()
	s.rotator.Store(rotation)
	s.watch.SendLimitsTo(rotation.SetPods)
	s.rotation.restart(runtime, rotation.Run)
}

// notify passes the rotator's notices on as Events.
func (a *agent) notify(pod cri.Pod, reason telemetry.Reason, message string) {
	event := gc.Event{Object: nodeapi.PodObject(pod), Warning: !reason.IsNormal(), Reason: string(reason), Message: message}
	switch {
	case pod.Name == "":
	case reason.Recurs():
		a.events.Record(event, time.Now())
	default:
		a.events.RecordNews(event, time.Now())
	}
}

func (a *agent) announce(reason, message string) bool {
	return a.events.Record(gc.Event{Object: nodeapi.NodeObject(a.Name), Reason: reason, Message: message}, time.Now())
}

func (s *service) restartCollection(inputs collectionInputs, settings config.Agent) {
	s.collection.stop()
	rotation, dryRun := s.rotator.Load(), settings.GC.DryRun || settings.ObserveOnly
	collector := node.New(node.Options{
		Surveyor: node.NewSurveyor(inputs.runtime, settings.PodLogsDir, linksDir), Policy: s.collectionPolicy(settings),
		Pods: s.watch, DryRun: dryRun, Archive: rotation.Archive, Announce: s.announce, Log: s.log, Metrics: s.metrics.collector,
	})
	var reporter *report.Reporter
	if s.api != nil && settings.Report.Interval > 0 {
		reporter = report.New(report.Options{
			API: s.api, NodeName: s.Name, Events: s.events, Collector: collector,
			Interval: settings.Report.Period(), Collects: settings.GC.Interval > 0, DryRun: dryRun, ObserveOnly: settings.ObserveOnly,
			Agent: func() report.Agent {
				return report.Agent{
					Rotation: rotation.Status(), Limits: s.limits(), KubeletPeak: s.kubeletAnswer().Peak, Rejection: s.daemon.Rejection(),
				}
			},
		})
	} else if s.reporter != nil {
		s.api.ForgetProblems()
	}
	s.reporter = reporter
	s.collection.restart(inputs, func(ctx context.Context) {
		defer collector.Close()
		var loops sync.WaitGroup
		if settings.GC.Interval > 0 {
			loops.Go(func() { every(ctx, settings.GC.Period(), func() { collector.Pass(ctx) }) })
		}
		if reporter != nil {
			loops.Go(func() { every(ctx, settings.Report.Period(), func() { reporter.Report(ctx, time.Now()) }) })
		}
		loops.Wait()
	})
}

// every starts at a random moment of the first interval, so that a fleet that starts at once does not act at once.
func every(ctx context.Context, interval time.Duration, work func()) {
	if pause.For(ctx, rand.N(min(interval, time.Minute))) {
		wait.Until(work, interval, ctx.Done())
	}
}

// stopParts returns once the rotations and removals under way are finished.
func (s *service) stopParts() {
	s.removal.stop()
	s.status.stop()
	s.serving.stop()
	s.collection.stop()
	s.watch.SendLimitsTo(nil)
	s.rotation.stop()
}

// reportStop marks the NodeReport as stale. It follows stopParts.
func (s *service) reportStop() {
	if s.reporter == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastReportTimeout)
	defer cancel()
	if err := s.reporter.ReportStop(ctx, time.Now()); err != nil {
		s.log.Debug("could not mark the NodeReport as stale", "err", err)
	}
}
