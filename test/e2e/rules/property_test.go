//go:build e2e

package rules

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/controller"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/test/batch"
	"github.com/sweepd/sweepd/test/program"
)

const rounds = 10

var kinds = map[string]schema.GroupVersionResource{
	"Secret": {Version: "v1", Resource: "secrets"}, "Pod": {Version: "v1", Resource: "pods"},
	"Job": {Group: "batch", Version: "v1", Resource: "jobs"},
}

// round is one seed's cluster: the namespaces pN-a, pN-b and pN-c.
type round struct {
	*rand.Rand
	prefix string
}

func (r round) pick(choices ...string) string { return choices[r.IntN(len(choices))] }

func (r round) addObjects(w world, wave int) {
	for i := range 4 {
		draw := func() metav1.ObjectMeta {
			special := r.pick("a=b", "a=b", "a=b", "a=b", "a=b", "a=b", "helm.sh/hook=x", "sweepd.io/keep=yes", "sweepd.io/kep=yes",
				"sweepd.io/collect=no", "sweepd.io/ttl=1d", "sweepd.io/ttl=soon")
			return meta(fmt.Sprint(r.prefix, r.pick("a", "a", "b", "b", "c"), "/o-", wave, "-", i), r.pick("app=web", "app=db", "tier=1"), special)
		}
		w.job(draw(), r.pick("succeeded", "failed", "running"), time.Now().Add(-time.Duration(r.IntN(2))*2*time.Hour))
		w.pod(draw(), r.pick("succeeded", "failed", "evicted", "pending", "running"))
		secret := draw()
		if r.IntN(6) == 0 {
			secret.Annotations = map[string]string{"sweepd.io/expires": "2020-01-01"}
		}
		w.secret(secret)
	}
}

// settings draws TTLs that are either over or an hour off, so that nothing falls due during the round.
func (r round) settings(otherNamespaces []string) string {
	text := fmt.Sprintf(`
excludeNamespaces: [%s]
maxRuleDeletePercent: %s
finishedJobs: {ttlAfterSucceeded: %s, ttlAfterFailed: 1h}
finishedPods: {ttlAfterFailed: %s}
expiry: {resources: [secrets, jobs.batch]}
rules:
`, strings.Join(otherNamespaces, ", "), r.pick("0", "0", "0", "1"), r.pick("0", "1ms", "1h"), r.pick("0", "1ms"))
	for i := range 7 {
		text += fmt.Sprintf("- {name: r%d, all: true, %s, %s, %s, %s}\n", i,
			r.pick("resource: secrets", "resource: secrets", "resource: pods", "resource: jobs.batch", "resource: jobs.batch, state: failed",
				"resource: jobs.batch, state: succeeded", "resource: pods, state: evicted", "resource: pods, state: pending"),
			r.pick("confirm: none", "namespaces: ['*-a']", "namespaceSelector: env=dev", "selector: app=web", "selector: '!tier'",
				`when: "object.metadata.labels.app == 'db'"`, `when: "object.metadata.name.endsWith('1')"`),
			r.pick("ttl: 1ms", "ttl: 1ms", "ttl: 1h", "keep: true", "keepLast: 1, groupBy: app", "keepLast: 1, groupBy: a, ttl: 1ms"),
			r.pick("dryRun: false", "dryRun: false", "includeManaged: true", "includeManaged: true", "dryRun: true"))
	}
	return text
}

func (r round) present(w world) map[string]bool {
	client, found := metadata.NewForConfigOrDie(batch.Config(w)), map[string]bool{}
	for kind, resource := range kinds {
		list, err := client.Resource(resource).List(w.Context(), metav1.ListOptions{})
		program.Must(w, err)
		for _, item := range list.Items {
			if strings.HasPrefix(item.Namespace, r.prefix) && item.DeletionTimestamp == nil {
				found[kind+" "+item.Namespace+"/"+item.Name] = true
			}
		}
	}
	return found
}

// check returns by what the round's objects were deleted.
func (r round) check(w world) (deleters []string) {
	namespaces, err := w.api.CoreV1().Namespaces().List(w.Context(), metav1.ListOptions{})
	program.Must(w, err)
	var others []string
	for _, namespace := range namespaces.Items {
		if !strings.HasPrefix(namespace.Name, r.prefix) {
			others = append(others, namespace.Name)
		}
	}
	text := r.settings(others)
	settings, err := config.Source[config.Controller]{Defaults: config.DefaultController}.Parse([]byte(text))
	program.Must(w, err)

	before := r.present(w)
	planned, err := controller.MakePlan(w.Context(), controller.Target{API: batch.Config(w), Settings: settings})
	program.Must(w, err)
	if diff := cmp.Diff(before, r.present(w)); diff != "" {
		w.Errorf("the plan deleted something:\n%s", diff)
	}
	want, wantLeft := map[string]string{}, maps.Clone(before)
	for _, item := range planned.Delete {
		if name := item.Kind + " " + item.Namespace + "/" + item.Name; !item.DryRun {
			want[name] = item.By
			delete(wantLeft, name)
			deleters = append(deleters, strings.TrimRight(item.By, "0123456789"))
		}
	}
	got := runUntil(w, settings, len(want))
	if diff := cmp.Diff(want, got) + cmp.Diff(wantLeft, r.present(w)); diff != "" {
		w.Errorf("%s: -planned +done:\n%s\nwith%s", r.prefix, diff, text)
	}
	return deleters
}

// runUntil runs the controllers until they have deleted that many objects and then rested, and returns by what each went.
func runUntil(w world, settings config.Controller, count int) map[string]string {
	var mu sync.Mutex
	deleted := map[string]string{}
	record := func(event gc.Event) {
		by := map[string]string{"FinishedJobDeleted": "finishedJobs", "FinishedPodDeleted": "finishedPods", "LeaseExpired": "lease"}[event.Reason]
		if name, _, _ := strings.Cut(strings.TrimPrefix(event.Message, "By rule "), ":"); event.Reason == "DeletedByRule" {
			by = "rule/" + name
		}
		mu.Lock()
		defer mu.Unlock()
		if by != "" {
			deleted[event.Object.Kind+" "+event.Object.String()] = by
		}
	}
	builder, err := controller.NewProgram(batch.Config(w), "", slog.New(slog.DiscardHandler), nil)
	program.Must(w, err)
	built, err := builder.Build(settings, record)
	program.Must(w, err)
	ctx, stop := context.WithCancel(w.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { _ = built.Policy.Run(ctx) })
	for _, feature := range built.Controllers {
		running.Go(func() { _ = feature.Run(ctx) })
	}
	program.Eventually(w, waitLimit, func() error {
		for _, feature := range built.Controllers {
			if err := feature.Ready(); err != nil {
				return err
			}
		}
		mu.Lock()
		defer mu.Unlock()
		if len(deleted) < count {
			return fmt.Errorf("only %v of %d are deleted", deleted, count)
		}
		return nil
	})
	time.Sleep(300 * time.Millisecond) // For a deletion too many to show.
	return deleted
}

func TestThePlanIsWhatTheControllerThenDeletes(t *testing.T) {
	w := newWorld(t)
	var all []round
	for seed := range uint64(rounds) {
		r := round{rand.New(rand.NewPCG(seed, 1)), fmt.Sprint("p", seed, "-")}
		w.namespace(r.prefix+"a", "env=dev")
		w.namespace(r.prefix + "b")
		w.namespace(r.prefix+"c", "sweepd.io/keep-contents="+r.pick("true", "false"))
		all = append(all, r)
	}
	for wave := range 3 {
		for _, r := range all {
			r.addObjects(w, wave)
		}
		nextSecond()
	}
	var deleters []string
	for _, r := range all {
		deleters = append(deleters, r.check(w)...)
	}
	t.Logf("%d deletions were as planned", len(deleters))
	slices.Sort(deleters)
	if diff := cmp.Diff([]string{"finishedJobs", "finishedPods", "lease", "rule/r"}, slices.Compact(deleters)); diff != "" {
		t.Errorf("the seeds miss a way to be deleted:\n%s", diff)
	}
}
