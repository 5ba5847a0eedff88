package policy

import (
	"log/slog"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/test/apistub"
	"github.com/sweepd/sweepd/test/program"
)

func TestAnUnresolvedRuleStopsTheDeletionsThatItMightCover(t *testing.T) {
	cluster, log := apistub.Start(t, "{apiVersion: v1, kind: Namespace, metadata: {name: audit, labels: {team: a}}}"), slog.New(slog.DiscardHandler)
	client, err := apicache.NewClient(cluster.Config(), log, apicache.NewMetrics(nil))
	program.Must(t, err)
	const deleting = "{name: all, resource: jobs.batch, all: true, ttl: 1s}"
	for rules, want := range map[string]string{
		"{name: a, resource: job.batch, namespaces: [audit], keep: true}":              ReasonRuleUnresolved,
		"{name: a, resource: tasks.example.com, selector: app=web, keep: true}":        ReasonRuleUnresolved,
		"{name: a, resource: job.batch, namespaceSelector: team=a, keep: true}":        ReasonRuleUnresolved,
		"{name: a, resource: job.batch, when: object.spec.suspend, keep: true}":        ReasonRuleUnresolved,
		"{name: a, resource: job.batch, namespaces: [audit], keep: true}, " + deleting: ReasonRuleUnresolved,
		"{name: a, resource: jobs.apps, namespaces: [audit], ttl: 30d}, " + deleting:   ReasonRuleUnresolved,
		"{name: a, resource: jbos.batch, namespaces: [audit], ttl: 30d}":               ReasonRuleUnresolved,

		deleting + ", {name: a, resource: job.batch, namespaces: [audit], keep: true}": ReasonRule,
		"{name: a, resource: job.batch, namespaces: [shop], keep: true}":               "",
		"{name: a, resource: job.batch, namespaceSelector: team=b, keep: true}":        "",
		"{name: a, resource: job.batch, selector: app=db, keep: true}":                 "",
		"{name: a, resource: widgets.example.com, all: true, ttl: 1h}":                 "",
		"{name: a, resource: configmaps, all: true, keep: true}":                       "",
	} {
		cfg, err := config.Source[config.Controller]{Defaults: config.DefaultController}.Parse([]byte("rules: [" + rules + "]"))
		program.Must(t, err)
		p, err := New(cfg, client, gc.NewDeleter(gc.Options{}), log)
		program.Must(t, err)
		// An object can be read before any resource is resolved, or after.
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "audit", Name: "report", Labels: map[string]string{"app": "web"}}}
		early := p.Read(jobs, job)
		program.Must(t, p.Watches.Load(t.Context()))
		for _, object := range []Object{early, p.Read(jobs, job)} {
			explained := p.Explain(object)
			named := len(explained) > 0 && strings.Contains(explained[0].Result, "no such resource")
			if got := p.Decide(object).Reason; got != want || named != (want == ReasonRuleUnresolved) {
				t.Errorf("%s: got %q, want %q, after %v", rules, got, want, explained)
			}
		}
	}
}
