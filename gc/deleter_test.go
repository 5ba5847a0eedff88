package gc_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sweepd/sweepd/gc"
)

func TestDelete(t *testing.T) {
	job := gc.Object{APIVersion: "batch/v1", Kind: "Job", Namespace: "team", Name: "report", UID: "u1", ResourceVersion: "7"}
	for name, test := range map[string]struct {
		object  gc.Object
		dryRun  bool
		answer  error
		want    gc.Outcome
		counter string
	}{
		"deleted":            {object: job, want: gc.Deleted, counter: "sweepd_gc_deleted_total"},
		"dry run":            {object: job, dryRun: true, want: gc.WouldDelete, counter: "sweepd_gc_dry_run_total"},
		"refused":            {object: job, answer: errors.New("no"), want: gc.Failed, counter: "sweepd_gc_delete_errors_total"},
		"not found":          {object: job, answer: apierrors.NewNotFound(schema.GroupResource{}, "report"), want: gc.Gone},
		"no such file":       {object: job, answer: fs.ErrNotExist, want: gc.Gone},
		"conflict":           {object: job, answer: apierrors.NewConflict(schema.GroupResource{}, "report", nil), want: gc.Changed},
		"spared":             {object: job, answer: gc.ErrChanged, want: gc.Changed},
		"keep":               {object: gc.Object{Keep: true}, want: gc.Protected},
		"keep in a dry run":  {object: gc.Object{Keep: true}, dryRun: true, want: gc.Protected},
		"terminating":        {object: gc.Object{Terminating: true}, want: gc.Protected},
		"excluded by a glob": {object: gc.Object{Namespace: "openshift-dns"}, want: gc.Protected},
		"excluded itself":    {object: gc.Object{APIVersion: "v1", Kind: "Namespace", Name: "kube-system"}, want: gc.Protected},
	} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			registry, events, called := prometheus.NewRegistry(), 0, false
			deleter := gc.NewDeleter(gc.Options{
				DryRun: test.dryRun, ExcludeNamespaces: []string{"kube-system", "openshift-*"},
				Log: slog.New(slog.NewTextHandler(&log, nil)), Metrics: gc.NewMetrics(registry), Record: func(gc.Event) { events++ },
			})
			got, err := deleter.Delete(t.Context(), gc.Deletion{
				Object: test.object, Reason: "old", EventReason: "Deleted",
				Remove: func(_ context.Context, options metav1.DeleteOptions) error {
					called = true
					if *options.Preconditions.UID != "u1" || *options.Preconditions.ResourceVersion != "7" || *options.PropagationPolicy != metav1.DeletePropagationBackground {
						t.Errorf("got the options %+v", options)
					}
					return test.answer
				},
			})
			if got != test.want || (err != nil) != (got == gc.Failed) {
				t.Errorf("got outcome %d and error %v, want outcome %d", got, err, test.want)
			}
			if called != (!test.dryRun && test.want != gc.Protected) {
				t.Errorf("Remove was called: %t", called)
			}
			if deleted := got == gc.Deleted; (events == 1) != deleted || strings.Contains(log.String(), "msg=deleted") != deleted {
				t.Errorf("got %d Events and the log %q", events, &log)
			}
			all, _ := testutil.GatherAndCount(registry)
			if wanted, _ := testutil.GatherAndCount(registry, test.counter); all != wanted || (wanted == 1) != (test.counter != "") {
				t.Errorf("got %d series, of which %d are %q", all, wanted, test.counter)
			}
		})
	}
}

func TestDryRunSaysEachThingOnceAndSendsNoEvent(t *testing.T) {
	var log bytes.Buffer
	deleter := gc.NewDeleter(gc.Options{DryRun: true, Log: slog.New(slog.NewTextHandler(&log, nil)), Record: func(gc.Event) { t.Error("got an Event") }})
	for _, name := range []string{"a", "b", "a"} {
		if _, err := deleter.Delete(t.Context(), gc.Deletion{Object: gc.Object{Name: name}}); err != nil {
			t.Fatal(err)
		}
	}
	deleter.Record(gc.Event{})
	if got := strings.Count(log.String(), "would delete"); got != 2 {
		t.Errorf("got %d lines, want 2:\n%s", got, &log)
	}
}

func TestBudget(t *testing.T) {
	// The first tenth of a second's worth is free.
	for limit, want := range map[int]time.Duration{0: 0, 1: 209 * time.Second, 100: 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			deleter, began := gc.NewDeleter(gc.Options{MaxDeletesPerSecond: limit}), time.Now()
			for range 210 {
				if _, err := deleter.Delete(t.Context(), gc.Deletion{Remove: func(context.Context, metav1.DeleteOptions) error { return nil }}); err != nil {
					t.Fatal(err)
				}
			}
			if got := time.Since(began).Round(time.Millisecond); got != want {
				t.Errorf("210 deletions at %d a second took %s, want %s", limit, got, want)
			}
		})
	}
}

func TestKeepErrsOnTheSafeSide(t *testing.T) {
	for value, want := range map[string]bool{"true": true, "True ": true, "yes": true, "": true, "ture": true, "false": false, " No": false} {
		values := map[string]string{"sweepd.io/keep": value}
		for _, meta := range []*metav1.ObjectMeta{{Annotations: values}, {Labels: values}} {
			if got := gc.ObjectOf("v1", "Pod", meta).Keep; got != want {
				t.Errorf("keep: %q gives %t, want %t", value, got, want)
			}
		}
	}
}
