// Package rules deletes objects of any resource by an operator's rules: by namespace, labels, state and a CEL condition,
// after a TTL or beyond the newest few. What an object says of itself wins over a rule.
package rules

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/gc/rules/internal/brake"
	"github.com/sweepd/sweepd/gc/rules/internal/enforce"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/queue"
)

type (
	// Rule has the fields of an entry of the setting rules.
	Rule = config.Rule
	// Selector is a label selector.
	Selector = config.Selector
	// Requirement is an entry of a Selector's MatchExpressions.
	Requirement = config.Requirement
	// Duration converts to and from time.Duration.
	Duration = units.Duration
)

const jobsResource, podsResource = "jobs.batch", "pods"

// Options configure a Controller.
type Options struct {
	API     *rest.Config
	Deleter *gc.Deleter
	// Rules are tried in their order. The first that matches an object decides.
	Rules []Rule
	// MaxDeletePercent holds a new or changed rule that would at once delete more of its resource. Zero means no limit.
	MaxDeletePercent int
	// Namespace is where a ConfigMap records the rules that ran before. If it is empty, all are new at each start.
	Namespace string
	// Policy is how sweepd-controller ranks its controllers, and has the rules in place of Rules. Other programs leave it nil.
	Policy *policy.Policy
	// Log, Metrics and QueueMetrics may be nil.
	Log          *slog.Logger
	Metrics      *Metrics
	QueueMetrics *queue.Metrics
}

// Controller applies the rules of each resource on their own, so that a broken resource holds up no other.
type Controller struct {
	enforcers map[string]*enforce.Enforcer
	// namespaces is nil if the caller runs the watch.
	namespaces *policy.Namespaces
}

// New returns a controller, without calling the API server. The caller must call Run.
func New(options Options) (*Controller, error) {
	if options.API == nil || options.Deleter == nil {
		return nil, errors.New("rules: API and Deleter are required")
	}
	log := cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	metrics := cmp.Or(options.Metrics, NewMetrics(nil))
	client, clientErr := apicache.NewClient(options.API, log, metrics.objects)
	// A client of their own keeps these watches' series apart from those of a resource that has rules too.
	useClient, useClientErr := apicache.NewClient(options.API, log, metrics.use)
	if err := cmp.Or(clientErr, useClientErr); err != nil {
		return nil, err
	}
	c := &Controller{enforcers: map[string]*enforce.Enforcer{}}
	if options.Policy == nil {
		set, err := policy.Compile(options.Rules, nil)
		if err != nil {
			return nil, err
		}
		c.namespaces = policy.NewNamespaces(useClient)
		options.Policy = policy.New(policy.Options{Deleter: options.Deleter, Namespaces: c.namespaces, Rules: set, Log: log})
	}
	set := options.Policy.Rules()

	braking := brake.Options{Rules: set, MaxPercent: options.MaxDeletePercent, DryRun: options.Deleter.DryRun(), Log: log}
	if options.Namespace != "" {
		braking.Record = client.Typed.CoreV1().ConfigMaps(options.Namespace)
	}
	shared := enforce.Options{
		Policy: options.Policy, Client: client, UseClient: useClient, Brake: brake.New(braking),
		Deleter: options.Deleter, Log: log, Metrics: metrics.rules, QueueMetrics: options.QueueMetrics,
	}
	// A pod's verdict depends on its Job, so Jobs come first, even without rules of their own.
	if len(set[podsResource]) > 0 {
		c.add(jobsResource, shared)
	}
	for resource := range set {
		if c.enforcers[resource] == nil {
			c.add(resource, shared)
		}
	}
	return c, nil
}

func (c *Controller) add(resource string, options enforce.Options) {
	options.Resource = resource
	if resource == podsResource {
		options.Jobs = c.enforcers[jobsResource]
	}
	c.enforcers[resource] = enforce.New(options)
}

// Run works until ctx ends, and returns once all of its work has stopped.
func (c *Controller) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	for _, enforcer := range c.enforcers {
		running.Go(func() { enforcer.Run(ctx) })
	}
	if c.namespaces != nil {
		return c.namespaces.Run(ctx)
	}
	<-ctx.Done()
	return nil
}

// Plan is for sweepd-controller plan, in place of Run. It judges the objects of one resource, or of all if that is empty.
func (c *Controller) Plan(ctx context.Context, resource string) (findings []policy.Finding, err error) {
	wanted := func(name string) bool { return resource == "" || resource == name }
	var loading sync.WaitGroup
	failures := make(chan error, len(c.enforcers))
	for name, enforcer := range c.enforcers {
		if wanted(name) || name == jobsResource && resource == podsResource {
			loading.Go(func() { failures <- enforcer.Load(ctx) })
		}
	}
	loading.Wait()
	close(failures)
	for failure := range failures {
		err = errors.Join(err, failure)
	}
	for name, enforcer := range c.enforcers {
		if wanted(name) {
			findings = append(findings, enforcer.Findings(ctx)...)
		}
	}
	return findings, err
}

// Healthy returns an error if a worker is stuck.
func (c *Controller) Healthy() (err error) {
	for _, enforcer := range c.enforcers {
		err = errors.Join(err, enforcer.Healthy())
	}
	return err
}

// Ready returns an error until each resource is listed, or known to be missing, broken or forbidden.
func (c *Controller) Ready() (err error) {
	for _, enforcer := range c.enforcers {
		err = errors.Join(err, enforcer.Ready())
	}
	return err
}
