// Package events owns the sending of the controller's Events, apart from the
// work that they tell of. It stands in for client-go's recorder, which sends
// one at a time and, once 1,000 wait, drops warnings too, without a count.
package events

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/internal/clip"
)

// Component is the source of every Event that is sent.
const Component = "sweepd-controller"

const (
	backlog   = 8192
	senders   = 2
	flushTime = 2 * time.Second
)

// Metrics count the Events that were lost.
type Metrics struct{ dropped *prometheus.CounterVec }

// NewMetrics registers the metrics.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	dropped := promauto.With(registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "sweepd_events_dropped_total", Help: "Events not sent, since too many waited or the API server refused them.",
	}, []string{"reason"})
	dropped.WithLabelValues("backlog")
	dropped.WithLabelValues("error")
	return &Metrics{dropped: dropped}
}

// entry is an Event that waits to be sent.
type entry struct {
	gc.Event
	at time.Time
}

// Sender sends Events in the background, warnings first.
type Sender struct {
	client           typedcorev1.EventsGetter
	log              *slog.Logger
	metrics          *Metrics
	warnings, normal chan *entry
}

// NewSender returns a Sender that accepts Events at once, and sends them while it runs.
func NewSender(client typedcorev1.EventsGetter, log *slog.Logger, metrics *Metrics) *Sender {
	return &Sender{
		client: client, log: log, metrics: metrics,
		warnings: make(chan *entry, backlog), normal: make(chan *entry, backlog),
	}
}

// Record queues an Event and never blocks. One that the API server still has,
// with the same object, reason and message, is not made again, even after a restart.
func (s *Sender) Record(event gc.Event) {
	lane := s.normal
	if event.Warning {
		lane = s.warnings
	}
	event.Message = clip.Message(event.Message)
	select {
	case lane <- &entry{Event: event, at: time.Now()}:
	default:
		s.metrics.dropped.WithLabelValues("backlog").Inc()
	}
}

// Run sends until ctx ends, and then for up to two seconds what still waits.
func (s *Sender) Run(ctx context.Context) {
	sendCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	var sending sync.WaitGroup
	for range senders {
		sending.Go(func() {
			for next := s.next(ctx); next != nil; next = s.next(ctx) {
				s.send(sendCtx, next)
			}
		})
	}
	<-ctx.Done()
	defer time.AfterFunc(flushTime, cancel).Stop()
	sending.Wait()
}

// next returns nil once ctx has ended and nothing waits.
func (s *Sender) next(ctx context.Context) *entry {
	for _, lane := range []chan *entry{s.warnings, s.normal} {
		select {
		case next := <-lane:
			return next
		default:
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	select {
	case next := <-s.warnings:
		return next
	case next := <-s.normal:
		return next
	case <-ctx.Done():
		return s.next(ctx)
	}
}

func (s *Sender) send(ctx context.Context, e *entry) {
	event := e.event()
	retriable := func(err error) bool {
		final := apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) ||
			apierrors.IsNotFound(err) || apierrors.IsInvalid(err)
		return ctx.Err() == nil && !final
	}
	backoff := wait.Backoff{Duration: 200 * time.Millisecond, Factor: 3, Steps: 3}
	err := cmp.Or(ctx.Err(), retry.OnError(backoff, retriable, func() error {
		_, err := s.client.Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
		return err
	}))
	switch {
	case err == nil, apierrors.IsAlreadyExists(err):
	case apierrors.IsNotFound(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause): // Its namespace went.
	default:
		s.metrics.dropped.WithLabelValues("error").Inc()
		if ctx.Err() == nil {
			s.log.Warn("cannot send an Event", "err", err)
		}
	}
}

func (e *entry) event() *corev1.Event {
	about := e.Object
	id := sha256.Sum256([]byte(strings.Join([]string{string(about.UID), about.Name, e.Reason, e.Message}, "\x00")))
	eventType := corev1.EventTypeNormal
	if e.Warning {
		eventType = corev1.EventTypeWarning
	}
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			// The object's own name may be too long for an Event's, or hold a colon.
			Name:      fmt.Sprintf("sweepd.%x", id[:12]),
			Namespace: cmp.Or(about.Namespace, metav1.NamespaceDefault),
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: about.APIVersion, Kind: about.Kind, Namespace: about.Namespace, Name: about.Name, UID: about.UID,
		},
		Type: eventType, Reason: e.Reason, Message: e.Message,
		Source: corev1.EventSource{Component: Component}, ReportingController: Component,
		FirstTimestamp: metav1.NewTime(e.at), LastTimestamp: metav1.NewTime(e.at), Count: 1,
	}
}
