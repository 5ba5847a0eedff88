package nodeobjects

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/pause"
)

const stuckAfter = 10 * time.Minute

// sweeper sweeps one resource.
type sweeper struct {
	*Controller
	target config.NodeResource
	// label names the resource in metrics and logs.
	label string
	marks marks
	// advanced is when the sweep under way last made progress; nil between sweeps.
	advanced atomic.Pointer[time.Time]
}

// Run sweeps until ctx ends.
func (s *sweeper) Run(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-s.nodesListed:
	}
	defer s.Client.Forget(s.label)
	defer s.metrics.stale.DeleteLabelValues(s.label)
	defer s.metrics.refused.DeleteLabelValues(s.label)
	if s.Deleter.Excludes(s.target.Namespace) {
		s.Log.Warn("nothing of this resource will be deleted, since its namespace is in excludeNamespaces",
			"resource", s.label)
	}
	for ctx.Err() == nil {
		s.sweep(ctx)
		s.advanced.Store(nil)
		pause.For(ctx, s.cfg.Interval.Std()) // Not a ticker: a slow sweep must not shorten the grace.
	}
}

// Healthy returns an error if a sweep has stopped advancing.
func (s *sweeper) Healthy() error {
	if since := s.advanced.Load(); since != nil && time.Since(*since) > stuckAfter {
		return fmt.Errorf("the sweep of %s has not advanced for %s", s.label, time.Since(*since).Round(time.Second))
	}
	return nil
}

func (s *sweeper) sweep(ctx context.Context) {
	s.advanced.Store(new(time.Now()))
	resource, objects, err := s.list(ctx)
	if ctx.Err() != nil {
		return
	}
	s.Client.Report(s.label, err)
	if err != nil || !s.nodes.Synced() {
		s.marks.clear()
		return
	}
	defer s.metrics.sweeps.WithLabelValues(s.label).Inc()
	fresh, due := s.mark(objects)
	stale := len(fresh) + len(due)
	staleGauge := s.metrics.stale.WithLabelValues(s.label)
	staleGauge.Set(float64(stale))

	if why := refusal(len(s.nodes.Keys()), len(objects), stale, s.cfg.MaxStalePercent); why != "" {
		s.refuse(why, append(due, fresh...))
		return
	}
	s.metrics.refused.WithLabelValues(s.label).Set(0)
	for _, o := range fresh {
		s.warnOfMark(o)
	}
	for _, o := range due {
		s.advanced.Store(new(time.Now()))
		switch outcome, err := s.Deleter.Delete(ctx, s.deletion(resource, o)); {
		case ctx.Err() != nil:
			return
		case err != nil:
			s.Log.Error("failed; will try again on the next sweep", "resource", s.label, "err", err)
		case outcome == gc.Deleted, outcome == gc.Gone:
			staleGauge.Dec()
		}
	}
}

func (s *sweeper) list(ctx context.Context) (resource apicache.Resource, objects []object, err error) {
	resource, err = s.Client.Resolve(ctx, s.target.Resource)
	if err != nil {
		return resource, nil, err
	}
	if s.target.Namespace != "" && !resource.Namespaced {
		message := resource.Kind + " is cluster-scoped: leave its namespace out of the settings"
		return resource, nil, apierrors.NewBadRequest(message)
	}
	client := s.Client.Metadata.Resource(resource.GroupVersionResource).Namespace(s.target.Namespace)
	selection := metav1.ListOptions{LabelSelector: s.target.NodeNameLabel}
	_, err = apicache.Each(ctx, apicache.From(client), selection, func(meta *metav1.PartialObjectMetadata) {
		if !s.Deleter.Excludes(meta.Namespace) {
			objects = append(objects, trim(s.Policy.Read(resource, meta), s.target.NodeNameLabel, meta))
		}
	})
	return resource, objects, err
}

// mark replaces the marks, and returns the objects that are newly stale and those that were stale before.
func (s *sweeper) mark(objects []object) (fresh, due []object) {
	s.marks.replace(objects, func(o object, marked bool) bool {
		nodeExists := s.nodes.Get(apicache.Key{Name: o.node}) != nil
		switch verdict := judge(o, s.Policy.Decide(o.Object), nodeExists, marked); {
		case verdict.Delete:
			due = append(due, o)
		case verdict.Reason == reasonMarked:
			fresh = append(fresh, o)
		default:
			s.Log.Debug("kept", "kind", o.Kind, "name", o.String(), "reason", verdict.Reason)
			return false
		}
		return true
	})
	return fresh, due
}

func (s *sweeper) warnOfMark(o object) {
	s.Log.Info("marked as stale", "kind", o.Kind, "name", o.String(), "node", o.node)
	s.warn(o, "StaleNodeObject", fmt.Sprintf("Node %s does not exist at %s. Unless it returns, this object is deleted in %s at the earliest",
		o.node, time.Now().UTC().Format(time.RFC3339), s.cfg.Interval))
}

// refuse also drops the marks, so that each object gets its full grace once sweeps go on.
func (s *sweeper) refuse(why string, stale []object) {
	s.marks.clear()
	s.metrics.refused.WithLabelValues(s.label).Set(1)
	s.Log.Error("refused to sweep; nothing is deleted", "resource", s.label, "why", why)
	if len(stale) > 0 {
		s.warn(stale[0], "NodeObjectSweepRefused", fmt.Sprintf("Refused to sweep %s: %s", s.label, why))
	}
}

func (s *sweeper) warn(o object, reason, message string) {
	s.Deleter.Record(gc.Event{Object: o.Object.Object, Warning: true, Reason: reason, Message: message})
}

func (s *sweeper) deletion(resource apicache.Resource, o object) gc.Deletion {
	client := s.Client.Metadata
	return gc.Deletion{
		Object: o.Object.Object, Reason: reasonNodeGone, EventReason: "StaleNodeObjectDeleted",
		Message: fmt.Sprintf("Node %s was missing on two sweeps running", o.node),
		Remove: func(ctx context.Context, options metav1.DeleteOptions) error {
			nodes := client.Resource(corev1.SchemeGroupVersion.WithResource("nodes"))
			switch _, err := nodes.Get(ctx, o.node, metav1.GetOptions{}); {
			case err == nil, !s.marks.has(o):
				s.marks.clearNode(o.node)
				return gc.ErrChanged
			case !apierrors.IsNotFound(err):
				return fmt.Errorf("look for its Node: %w", err)
			}
			return client.Resource(resource.GroupVersionResource).Namespace(o.Namespace).Delete(ctx, o.Name, options)
		},
	}
}
