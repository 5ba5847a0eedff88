package controller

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
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/internal/clip"
)

// EventSource is the source of every Event that is sent.
const EventSource = "sweepd-controller"

const (
	eventBacklog = 8192
	eventSenders = 2
	flushTime    = 2 * time.Second
)

// queuedEvent is an Event that waits to be sent.
type queuedEvent struct {
	gc.Event
	at time.Time
}

// eventSender sends Events in the background, warnings first. It stands in for client-go's
// recorder, which sends one at a time and, once 1,000 wait, drops warnings too, without a count.
type eventSender struct {
	client           typedcorev1.EventsGetter
	log              *slog.Logger
	dropped          *prometheus.CounterVec
	warnings, normal chan *queuedEvent
}

// newEventSender returns a sender that accepts Events at once, and sends them while it runs.
func newEventSender(client typedcorev1.EventsGetter, log *slog.Logger, dropped *prometheus.CounterVec) *eventSender {
	return &eventSender{
		client: client, log: log, dropped: dropped,
		warnings: make(chan *queuedEvent, eventBacklog), normal: make(chan *queuedEvent, eventBacklog),
	}
}

// Record queues an Event and never blocks. One that the API server still has,
// with the same object, reason and message, is not made again, even after a restart.
func (s *eventSender) Record(event gc.Event) {
	lane := s.normal
	if event.Warning {
		lane = s.warnings
	}
	event.Message = clip.Message(event.Message)
	select {
	case lane <- &queuedEvent{Event: event, at: time.Now()}:
	default:
		s.dropped.WithLabelValues("backlog").Inc()
	}
}

// Run sends until ctx ends, and then for up to two seconds what still waits.
func (s *eventSender) Run(ctx context.Context) {
	sendCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	var sending sync.WaitGroup
	for range eventSenders {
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
func (s *eventSender) next(ctx context.Context) *queuedEvent {
	for _, lane := range []chan *queuedEvent{s.warnings, s.normal} {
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

func (s *eventSender) send(ctx context.Context, e *queuedEvent) {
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
		s.dropped.WithLabelValues("error").Inc()
		if ctx.Err() == nil {
			s.log.Warn("cannot send an Event", "err", err)
		}
	}
}

func (e *queuedEvent) event() *corev1.Event {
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
		Source: corev1.EventSource{Component: EventSource}, ReportingController: EventSource,
		FirstTimestamp: metav1.NewTime(e.at), LastTimestamp: metav1.NewTime(e.at), Count: 1,
	}
}
