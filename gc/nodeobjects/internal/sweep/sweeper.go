// Package sweep deletes the objects of one resource whose Node was missing on two sweeps running.
package sweep

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/internal/pause"
)

const stuckAfter = 10 * time.Minute

// Options are what a Sweeper needs. Namespace and NodeNameLabel may be empty.
type Options struct {
	Resource, Namespace, NodeNameLabel string
	Interval                           time.Duration
	MaxStalePercent                    int

	Client *apicache.Client
	// Nodes is run by the caller, who clears Marks when a Node changes.
	Nodes   *apicache.Cache[struct{}]
	Marks   *Marks
	Policy  *policy.Policy
	Deleter *gc.Deleter
	Log     *slog.Logger
	Metrics *Metrics
}

// Sweeper sweeps one resource.
type Sweeper struct {
	options Options
	// label names the resource in metrics and logs.
	label string
	// advanced is when the sweep under way last made progress; nil between sweeps.
	advanced atomic.Pointer[time.Time]
}

// New returns a Sweeper.
func New(options Options) *Sweeper {
	return &Sweeper{options: options, label: path.Join(options.Namespace, options.Resource)}
}

// Run sweeps until ctx ends.
func (s *Sweeper) Run(ctx context.Context) {
	defer s.options.Client.Forget(s.label)
	defer s.options.Metrics.stale.DeleteLabelValues(s.label)
	defer s.options.Metrics.refused.DeleteLabelValues(s.label)
	if s.options.Deleter.Excludes(s.options.Namespace) {
		s.options.Log.Warn("nothing of this resource will be deleted, since its namespace is in excludeNamespaces",
			"resource", s.label)
	}
	for ctx.Err() == nil {
		s.sweep(ctx)
		s.advanced.Store(nil)
		pause.For(ctx, s.options.Interval) // Not a ticker: a slow sweep must not shorten the grace.
	}
}

// Healthy returns an error if a sweep has stopped advancing.
func (s *Sweeper) Healthy() error {
	if since := s.advanced.Load(); since != nil && time.Since(*since) > stuckAfter {
		return fmt.Errorf("the sweep of %s has not advanced for %s", s.label, time.Since(*since).Round(time.Second))
	}
	return nil
}

func (s *Sweeper) sweep(ctx context.Context) {
	s.advanced.Store(new(time.Now()))
	resource, objects, err := s.list(ctx)
	if ctx.Err() != nil {
		return
	}
	s.options.Client.Report(s.label, err)
	if err != nil || !s.options.Nodes.Synced() {
		s.options.Marks.Clear()
		return
	}
	defer s.options.Metrics.sweeps.WithLabelValues(s.label).Inc()
	fresh, due := s.mark(objects)
	stale := len(fresh) + len(due)
	staleGauge := s.options.Metrics.stale.WithLabelValues(s.label)
	staleGauge.Set(float64(stale))

	if why := refusal(len(s.options.Nodes.Keys()), len(objects), stale, s.options.MaxStalePercent); why != "" {
		s.refuse(why, append(due, fresh...))
		return
	}
	s.options.Metrics.refused.WithLabelValues(s.label).Set(0)
	for _, o := range fresh {
		s.warnOfMark(o)
	}
	for _, o := range due {
		s.advanced.Store(new(time.Now()))
		switch outcome, err := s.options.Deleter.Delete(ctx, s.deletion(resource, o)); {
		case ctx.Err() != nil:
			return
		case err != nil:
			s.options.Log.Error("failed; will try again on the next sweep", "resource", s.label, "err", err)
		case outcome == gc.Deleted, outcome == gc.Gone:
			staleGauge.Dec()
		}
	}
}

func (s *Sweeper) list(ctx context.Context) (resource apicache.Resource, objects []object, err error) {
	resource, err = s.options.Client.Resolve(ctx, s.options.Resource)
	if err != nil {
		return resource, nil, err
	}
	if s.options.Namespace != "" && !resource.Namespaced {
		message := resource.Kind + " is cluster-scoped: leave its namespace out of the settings"
		return resource, nil, apierrors.NewBadRequest(message)
	}
	client := s.options.Client.Metadata.Resource(resource.GroupVersionResource).Namespace(s.options.Namespace)
	selection := metav1.ListOptions{LabelSelector: s.options.NodeNameLabel}
	_, err = apicache.Each(ctx, apicache.From(client), selection, func(meta *metav1.PartialObjectMetadata) {
		if !s.options.Deleter.Excludes(meta.Namespace) {
			objects = append(objects, trim(s.options.Policy.Read(resource, meta), s.options.NodeNameLabel, meta))
		}
	})
	return resource, objects, err
}

// mark replaces the marks, and returns the objects that are newly stale and those that were stale before.
func (s *Sweeper) mark(objects []object) (fresh, due []object) {
	s.options.Marks.replace(objects, func(o object, marked bool) bool {
		nodeExists := s.options.Nodes.Get(apicache.Key{Name: o.node}) != nil
		switch verdict := judge(o, s.options.Policy.Decide(o.Object), nodeExists, marked); {
		case verdict.Delete:
			due = append(due, o)
		case verdict.Reason == reasonMarked:
			fresh = append(fresh, o)
		default:
			s.options.Log.Debug("kept", "kind", o.Kind, "name", o.String(), "reason", verdict.Reason)
			return false
		}
		return true
	})
	return fresh, due
}

func (s *Sweeper) warnOfMark(o object) {
	s.options.Log.Info("marked as stale", "kind", o.Kind, "name", o.String(), "node", o.node)
	s.warn(o, "StaleNodeObject", fmt.Sprintf("Node %s does not exist at %s. Unless it returns, this object is deleted in %s",
		o.node, time.Now().UTC().Format(time.RFC3339), units.Duration(s.options.Interval)))
}

// refuse also drops the marks, so that each object gets its full grace once sweeps go on.
func (s *Sweeper) refuse(why string, stale []object) {
	s.options.Marks.Clear()
	s.options.Metrics.refused.WithLabelValues(s.label).Set(1)
	s.options.Log.Error("refused to sweep; nothing is deleted", "resource", s.label, "why", why)
	if len(stale) > 0 {
		s.warn(stale[0], "NodeObjectSweepRefused", fmt.Sprintf("Refused to sweep %s: %s", s.label, why))
	}
}

func (s *Sweeper) warn(o object, reason, message string) {
	s.options.Deleter.Record(gc.Event{Object: o.Object.Object, Warning: true, Reason: reason, Message: message})
}

func (s *Sweeper) deletion(resource apicache.Resource, o object) gc.Deletion {
	client := s.options.Client.Metadata
	return gc.Deletion{
		Object: o.Object.Object, Reason: reasonNodeGone, EventReason: "StaleNodeObjectDeleted",
		Message: fmt.Sprintf("Node %s was missing on two sweeps running", o.node),
		Remove: func(ctx context.Context, options metav1.DeleteOptions) error {
			nodes := client.Resource(corev1.SchemeGroupVersion.WithResource("nodes"))
			switch _, err := nodes.Get(ctx, o.node, metav1.GetOptions{}); {
			case err == nil, !s.options.Marks.has(o):
				s.options.Marks.ClearNode(o.node)
				return gc.ErrChanged
			case !apierrors.IsNotFound(err):
				return fmt.Errorf("look for its Node: %w", err)
			}
			return client.Resource(resource.GroupVersionResource).Namespace(o.Namespace).Delete(ctx, o.Name, options)
		},
	}
}
