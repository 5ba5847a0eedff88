// Package nodeobjects owns the removal of per-node objects, such as
// CiliumNodes, whose Node is gone.
package nodeobjects

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/nodeobjects/internal/sweep"
	"github.com/sweepd/sweepd/gc/policy"
)

// Resource is one kind of per-node object.
type Resource struct {
	// Name is the plural and the group, such as ciliumnodes.cilium.io.
	Name string
	// Namespace, if set, is the only one to look in.
	Namespace string
	// NodeNameLabel is the label that names an object's Node. If it is empty, the object's own name does.
	NodeNameLabel string
}

// Options configure a Controller.
type Options struct {
	API       *rest.Config
	Deleter   *gc.Deleter
	Resources []Resource
	// Interval is the pause between sweeps, and so a stale object's grace.
	Interval time.Duration
	// MaxStalePercent refuses a sweep that finds more than ten, and more than this share, stale. Zero means no limit.
	MaxStalePercent int
	// Policy is how sweepd-controller ranks its controllers and follows sweepd.io/keep-contents. Other programs leave it nil.
	Policy *policy.Policy
	// Log and Metrics may be nil.
	Log     *slog.Logger
	Metrics *Metrics
}

// Controller sweeps each resource on its own, so that a broken one holds up no other.
type Controller struct {
	policy *policy.Policy
	// nodes is watched, so that a Node that comes and goes between two sweeps still clears its marks.
	nodes       *apicache.Cache[struct{}]
	nodesListed chan struct{}
	// Each resource has its marks and its sweeper.
	marks    []*sweep.Marks
	sweepers []*sweep.Sweeper
}

// New returns a controller.
func New(options Options) (*Controller, error) {
	if options.API == nil || options.Deleter == nil || options.Interval <= 0 {
		return nil, errors.New("nodeobjects: API, Deleter and an Interval above zero are required")
	}
	log := cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	metrics := cmp.Or(options.Metrics, NewMetrics(nil))
	client, err := apicache.NewClient(options.API, log, metrics.resources)
	if err != nil {
		return nil, err
	}
	c := &Controller{nodesListed: make(chan struct{})}
	c.policy = cmp.Or(options.Policy, policy.New(policy.Options{Deleter: options.Deleter, Log: log}))
	announceListed := sync.OnceFunc(func() { close(c.nodesListed) })
	c.nodes = apicache.New(client, apicache.Options[*metav1.PartialObjectMetadata, struct{}]{
		Resource: "nodes",
		Trim:     func(apicache.Resource, *metav1.PartialObjectMetadata) *struct{} { return &struct{}{} },
		OnChange: func(key apicache.Key, _, _ *struct{}) {
			for _, marks := range c.marks {
				marks.ClearNode(key.Name)
			}
		},
		OnSynced: func() {
			// Any Node may have come and gone while the watch was broken.
			for _, marks := range c.marks {
				marks.Clear()
			}
			announceListed()
		},
	})
	for _, resource := range options.Resources {
		marks := &sweep.Marks{}
		c.marks = append(c.marks, marks)
		c.sweepers = append(c.sweepers, sweep.New(sweep.Options{
			Resource: resource.Name, Namespace: resource.Namespace, NodeNameLabel: resource.NodeNameLabel,
			Interval: options.Interval, MaxStalePercent: options.MaxStalePercent,
			Client: client, Nodes: c.nodes, Marks: marks, Policy: c.policy,
			Deleter: options.Deleter, Log: log, Metrics: metrics.sweeps,
		}))
	}
	return c, nil
}

// Run works until ctx ends, and returns once all of its work has stopped.
func (c *Controller) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { c.nodes.Run(ctx) })
	select {
	case <-ctx.Done():
	case <-c.nodesListed:
		for _, sweeper := range c.sweepers {
			running.Go(func() { sweeper.Run(ctx) })
		}
	}
	return nil
}

// Plan is for sweepd-controller plan, in place of Run. It judges the objects of one resource, or of all if that is empty.
func (c *Controller) Plan(ctx context.Context, resource string) (findings []policy.Finding, err error) {
	loadNodes := sync.OnceValue(func() error { return c.nodes.Load(ctx) })
	for _, sweeper := range c.sweepers {
		if resource != "" && resource != sweeper.Resource() {
			continue
		}
		if err := loadNodes(); err != nil {
			return nil, err
		}
		found, failure := sweeper.Plan(ctx)
		findings, err = append(findings, found...), errors.Join(err, failure)
	}
	return findings, err
}

// Healthy returns an error if a sweep has stopped advancing.
func (c *Controller) Healthy() (err error) {
	for _, sweeper := range c.sweepers {
		err = errors.Join(err, sweeper.Healthy())
	}
	return err
}

// Ready returns an error before the Nodes are listed, and while the API server is out of reach.
func (c *Controller) Ready() error { return c.nodes.Ready() }
