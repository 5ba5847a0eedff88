package controller

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/sweepd/sweepd/gc"
)

func TestABacklogNeitherBlocksNorHoldsUpWarnings(t *testing.T) {
	sender := newEventSender(nil, slog.New(slog.DiscardHandler), newMetrics(nil).droppedEvents)
	for range eventBacklog + 5 {
		sender.Record(gc.Event{Reason: "Routine"})
	}
	sender.Record(gc.Event{Warning: true, Reason: "Urgent", Message: strings.Repeat("é", 1024)})

	if got := testutil.ToFloat64(sender.dropped.WithLabelValues("backlog")); got != 5 {
		t.Errorf("%g Events were dropped, want 5", got)
	}
	first := sender.next(t.Context()).event()
	if first.Reason != "Urgent" || first.Namespace != "default" || len(first.Message) > 1024 || !utf8.ValidString(first.Message) {
		t.Errorf("the first Event is %+v", first)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	left := 0
	for sender.next(ended) != nil {
		left++
	}
	if left != eventBacklog {
		t.Errorf("%d Events were there to flush, want %d", left, eventBacklog)
	}
}
