// Package assembly builds the controllers from the settings. The running program and a plan
// both get theirs here, so that a plan is made by the code that deletes.
package assembly

import (
	"context"
	"log/slog"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/expiry"
	"github.com/sweepd/sweepd/gc/jobs"
	"github.com/sweepd/sweepd/gc/nodeobjects"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/gc/rules"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/queue"
)

// Controller is one feature's. A caller uses Run or Plan, and not both.
type Controller interface {
	Run(context.Context) error
	Healthy() error
	Ready() error
	// Plan judges the objects of one resource, or of all if that is empty. With an error, it returns what it could judge.
	Plan(ctx context.Context, resource string) ([]policy.Finding, error)
}

// Metrics outlive the controllers.
type Metrics struct {
	deletions   *gc.Metrics
	queues      *queue.Metrics
	namespaces  *apicache.Metrics
	jobs        *jobs.Metrics
	nodeObjects *nodeobjects.Metrics
	expiry      *expiry.Metrics
	rules       *rules.Metrics
}

// NewMetrics registers the metrics of all controllers. registerer may be nil.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	return &Metrics{
		deletions:   gc.NewMetrics(registerer),
		queues:      queue.NewMetrics(registerer),
		namespaces:  apicache.NewMetrics(registerer, "policy"),
		jobs:        jobs.NewMetrics(registerer),
		nodeObjects: nodeobjects.NewMetrics(registerer),
		expiry:      expiry.NewMetrics(registerer),
		rules:       rules.NewMetrics(registerer),
	}
}

// Options are what the controllers are built from. Only Record may be nil.
type Options struct {
	Settings config.Controller
	API      *rest.Config
	// Namespace is the program's own.
	Namespace string
	Record    func(gc.Event)
	Log       *slog.Logger
	Metrics   *Metrics
}

// Assembly is the controllers that the settings turn on, and what they share.
type Assembly struct {
	Controllers []Controller
	Policy      *policy.Policy
	// Namespaces must run or be loaded, or the controllers keep everything.
	Namespaces *policy.Namespaces
}

// Check returns the problems of the settings that the config package cannot find.
func Check(settings config.Controller) []config.Problem {
	return policy.CheckConditions(settings.Rules)
}

// New builds the controllers, without calling the API server.
func New(options Options) (*Assembly, error) {
	settings := options.Settings
	set, err := policy.Compile(settings.Rules, settings.ExcludeNamespaces)
	if err != nil {
		return nil, err
	}
	client, err := apicache.NewClient(options.API, options.Log, options.Metrics.namespaces)
	if err != nil {
		return nil, err
	}
	deleter := gc.NewDeleter(gc.Options{
		DryRun:              settings.DryRun,
		ExcludeNamespaces:   settings.ExcludeNamespaces,
		MaxDeletesPerSecond: settings.MaxDeletesPerSecond,
		Record:              options.Record,
		Log:                 options.Log,
		Metrics:             options.Metrics.deletions,
	})
	a := &Assembly{Namespaces: policy.NewNamespaces(client)}
	a.Policy = policy.New(policy.Options{
		Deleter: deleter, Namespaces: a.Namespaces, Rules: set, Log: options.Log,
		LeasePrefix: settings.Expiry.AnnotationPrefix,
		CanExpire:   func(resource string) bool { return slices.Contains(settings.Expiry.Resources, resource) },
	})
	for _, build := range []builder{buildRules, buildExpiry, buildJobs, buildNodeObjects} {
		controller, err := build(options, deleter, a.Policy)
		if err != nil {
			return nil, err
		}
		if controller != nil {
			a.Controllers = append(a.Controllers, controller)
		}
	}
	return a, nil
}
