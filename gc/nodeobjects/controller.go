// Package nodeobjects deletes per-node objects, such as CiliumNodes, whose Node was missing on two sweeps running.
package nodeobjects

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/internal/config"
)

// Controller sweeps each resource on its own, so that a broken one holds up no other.
type Controller struct {
	policy.Parts
	policy.Shared
	cfg     config.NodeObjects
	metrics *Metrics
	// nodes is watched, so that a Node that comes and goes between two sweeps still clears its marks.
	nodes       *apicache.Cache[struct{}]
	nodesListed chan struct{}
	sweepers    []*sweeper
}

// New returns a controller, without calling the API server.
func New(cfg config.Controller, shared policy.Shared, metrics *Metrics) *Controller {
	shared.Client = shared.Client.For("nodeobjects")
	c := &Controller{Shared: shared, cfg: cfg.NodeObjects, metrics: metrics, nodesListed: make(chan struct{})}
	announceListed := sync.OnceFunc(func() { close(c.nodesListed) })
	c.nodes = apicache.New(c.Client, apicache.Options[*metav1.PartialObjectMetadata, struct{}]{
		Resource: "nodes",
		Trim:     func(apicache.Resource, *metav1.PartialObjectMetadata) *struct{} { return &struct{}{} },
		OnChange: func(key apicache.Key, _, _ *struct{}) {
			for _, s := range c.sweepers {
				s.marks.clearNode(key.Name)
			}
		},
		OnSynced: func() {
			// Any Node may have come and gone while the watch was broken.
			for _, s := range c.sweepers {
				s.marks.clear()
			}
			announceListed()
		},
	})
	c.Watches = append(c.Watches, c.nodes)
	for _, target := range c.cfg.Resources {
		s := &sweeper{Controller: c, target: target, label: path.Join(target.Namespace, target.Resource)}
		c.sweepers = append(c.sweepers, s)
		c.Workers = append(c.Workers, s)
	}
	return c
}

// Plan judges the objects of one resource, or of all if that is empty, in place of Run.
func (c *Controller) Plan(ctx context.Context, resource string) (findings []policy.Finding, err error) {
	loadNodes := sync.OnceValue(func() error { return c.nodes.Load(ctx) })
	for _, s := range c.sweepers {
		if resource != "" && resource != s.target.Resource {
			continue
		}
		if err := loadNodes(); err != nil {
			return nil, err
		}
		found, failure := s.plan(ctx)
		findings, err = append(findings, found...), errors.Join(err, failure)
	}
	return findings, err
}

// plan returns the verdicts of a first sweep, whose stale objects go at the second. The caller has loaded the Nodes.
func (s *sweeper) plan(ctx context.Context) (findings []policy.Finding, _ error) {
	_, objects, err := s.list(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.label, err)
	}
	stale, _ := s.mark(objects)
	refused := refusal(len(s.nodes.Keys()), len(objects), len(stale), s.cfg.MaxStalePercent)
	for _, o := range objects {
		nodeExists := s.nodes.Get(apicache.Key{Name: o.node}) != nil
		verdict, detail := judge(o, s.Policy.Decide(o.Object), nodeExists, false), ""
		switch {
		case verdict.Reason != reasonMarked:
		case refused != "":
			verdict, detail = gc.Keep("sweep_refused"), refused
		default:
			verdict = gc.Verdict{Reason: reasonNodeGone, Due: time.Now().Add(s.cfg.Interval.Std())}
			detail = fmt.Sprintf("Node %s does not exist. A controller that has marked the object already deletes it sooner", o.node)
		}
		findings = append(findings, s.Policy.FindingOfDefault("nodeObjects", o.Object, verdict, detail))
	}
	return findings, nil
}
