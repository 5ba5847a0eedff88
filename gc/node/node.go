// Package node owns what dead containers and pods leave on one node: deciding
// what may go, removing it, and telling the API server in a NodeReport and Events.
//
// This package only wires its parts. survey reads the node, judge decides,
// collect runs the passes, remove acts, and report tells the API server.
package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"time"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/node/internal/collect"
	"github.com/sweepd/sweepd/gc/node/internal/judge"
	"github.com/sweepd/sweepd/gc/node/internal/remove"
	"github.com/sweepd/sweepd/gc/node/internal/report"
	"github.com/sweepd/sweepd/gc/node/internal/survey"
	"github.com/sweepd/sweepd/internal/pause"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// maxDeletesPerSecond leaves the runtime free for the kubelet and for rotation.
const maxDeletesPerSecond = 20

// Collector collects and reports for one node.
type Collector struct {
	options  Options
	policy   judge.Policy
	surveyor *survey.Surveyor
	passes   *collect.Collector
	// api and watch are nil without an API server.
	api   *nodeapi.Client
	watch *nodeapi.PodWatch
	// reporter and events are nil without an API server, and when reporting is off.
	reporter *report.Reporter
	events   *report.Events
}

// New returns a Collector. It touches neither the node nor the API server.
func New(options Options) (*Collector, error) {
	if options.Runtime == nil || !filepath.IsAbs(options.PodLogsDir) {
		return nil, errors.New("node: Runtime and an absolute PodLogsDir are required")
	}
	if options.API != nil && options.NodeName == "" {
		return nil, errors.New("node: API needs NodeName")
	}
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	options.Metrics = cmp.Or(options.Metrics, NewMetrics(nil))
	logs := logdir.Root{Path: filepath.Clean(options.PodLogsDir)}
	c := &Collector{
		options:  options,
		policy:   judge.Policy{MinAge: options.MinAge, NodeName: options.NodeName},
		surveyor: survey.New(options.Runtime, logs, options.linksDirs()),
	}

	pods := func() nodeapi.Pods { return nil }
	if options.API != nil {
		api, err := nodeapi.New(options.API, options.NodeName, options.Log, options.Metrics.api)
		if err != nil {
			return nil, err
		}
		c.api, c.watch = api, nodeapi.NewPodWatch(api, options.OnPods)
		pods = c.watch.Pods
	}
	reports := c.api != nil && options.ReportInterval > 0
	if reports {
		c.events = report.NewEvents(c.api, pods)
	}

	node := judge.NewNode(c.surveyor, pods, c.policy)
	c.passes = collect.New(collect.Options{
		Node: node,
		Deleter: gc.NewDeleter(gc.Options{
			DryRun: options.DryRun, MaxDeletesPerSecond: maxDeletesPerSecond,
			Log: options.Log, Metrics: options.Metrics.deletions,
		}),
		Remover:  remove.New(options.Runtime, logs, options.Archive),
		ReadPod:  c.api.PodsNamedLike,
		Announce: announcer(c.events, options.NodeName),
		Log:      options.Log,
		Metrics:  options.Metrics.passes,
	})
	if reports {
		c.reporter = report.New(report.Options{
			API: c.api, NodeName: options.NodeName, Node: node, Events: c.events,
			Agent: options.agentState, LastPass: c.passes.Last, Totals: options.Metrics.passes.Totals,
			Interval: options.ReportInterval, Collects: options.Interval > 0, DryRun: options.DryRun,
		})
	}
	return c, nil
}

// announcer puts Events on the Node, unless events is nil.
func announcer(events *report.Events, nodeName string) func(reason, message string) bool {
	return func(reason, message string) bool {
		event := gc.Event{Object: report.NodeObject(nodeName), Reason: reason, Message: message}
		return events != nil && events.Record(event, time.Now())
	}
}

// Run collects and reports until ctx ends. Only one Collector should run on a node.
func (c *Collector) Run(ctx context.Context) error {
	defer c.options.Metrics.reset()
	var loops sync.WaitGroup
	defer loops.Wait()
	collects := c.options.Interval > 0
	if collects {
		loops.Go(func() { every(ctx, c.options.Interval, func() { c.passes.Pass(ctx) }) })
	}
	if c.watch != nil && (collects || c.reporter != nil) {
		loops.Go(func() { c.watch.Run(ctx) })
	}
	if c.reporter != nil {
		loops.Go(func() { every(ctx, c.options.ReportInterval, func() { c.reporter.Report(ctx, time.Now()) }) })
		loops.Go(func() { c.events.Run(ctx) })
	}
	<-ctx.Done()
	return nil
}

// ReportStop marks the NodeReport as stale, unless another agent has written
// it since. Call it after Run has returned, if no other Collector follows.
func (c *Collector) ReportStop(ctx context.Context) error {
	if c.reporter == nil {
		return nil
	}
	return c.reporter.ReportStop(ctx, time.Now())
}

// Inspect says what a pass would remove and what it would keep, and changes
// nothing. If the API server fails, it logs that and keeps what a pass would.
func (c *Collector) Inspect(ctx context.Context) ([]Finding, error) {
	state, err := c.surveyor.All(ctx)
	if err != nil {
		return nil, err
	}
	var known nodeapi.Pods
	if c.api != nil {
		known, _ = c.api.ListPods(ctx) // The client has logged the cause.
	}
	findings := []Finding{}
	for _, item := range c.policy.Judge(state, known, time.Now()) {
		findings = append(findings, findingOf(item))
	}
	return findings, nil
}

// Warn puts a Warning Event on a pod, unless too many were sent. It never blocks.
func (c *Collector) Warn(pod cri.Pod, reason, message string) {
	if c.events != nil && pod.Name != "" {
		c.events.Record(gc.Event{Object: report.PodObject(pod), Warning: true, Reason: reason, Message: message}, time.Now())
	}
}

// Announce is Warn for something that has happened once. Only the same message counts as a repeat.
func (c *Collector) Announce(pod cri.Pod, warning bool, reason, message string) {
	if c.events != nil && pod.Name != "" {
		c.events.RecordNews(gc.Event{Object: report.PodObject(pod), Warning: warning, Reason: reason, Message: message}, time.Now())
	}
}

// every starts at a random moment of the first interval, so that a fleet that starts at once does not act at once.
func every(ctx context.Context, interval time.Duration, work func()) {
	for wait := rand.N(min(interval, time.Minute)); pause.For(ctx, wait); wait = interval {
		work()
	}
}
