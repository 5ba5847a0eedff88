package plan

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc/assembly"
	"github.com/sweepd/sweepd/gc/policy"
)

// build returns controllers that can change nothing, with the namespaces loaded.
func build(ctx context.Context, target Target) (*assembly.Assembly, error) {
	settings := target.Settings
	settings.DryRun = true
	built, err := assembly.New(assembly.Options{
		Settings: settings, API: target.API, Namespace: target.ControllerNamespace,
		Log: slog.New(slog.DiscardHandler), Metrics: assembly.NewMetrics(nil),
	})
	if err != nil {
		return nil, err
	}
	return built, built.Namespaces.Load(ctx)
}

// judge returns, for each object, the finding that counts.
func judge(ctx context.Context, built *assembly.Assembly, resource string) (map[types.UID]*policy.Finding, error) {
	findings, failures := make([][]policy.Finding, len(built.Controllers)), make([]error, len(built.Controllers))
	var judging sync.WaitGroup
	for i, controller := range built.Controllers {
		judging.Go(func() { findings[i], failures[i] = controller.Plan(ctx, resource) })
	}
	judging.Wait()
	best := map[types.UID]*policy.Finding{}
	for _, ofController := range findings {
		for i := range ofController {
			finding := &ofController[i]
			if other := best[finding.Object.UID]; other == nil || takesPrecedence(finding, other) {
				best[finding.Object.UID] = finding
			}
		}
	}
	return best, errors.Join(failures...)
}

// takesPrecedence prefers the earliest deletion, and then the feature that decides.
func takesPrecedence(a, b *policy.Finding) bool {
	switch dueA, dueB := a.Verdict.Due, b.Verdict.Due; {
	case a.Verdict.Delete != b.Verdict.Delete:
		return a.Verdict.Delete
	case dueA.IsZero() != dueB.IsZero():
		return dueB.IsZero()
	case !dueA.Equal(dueB):
		return dueA.Before(dueB)
	}
	return a.By != "" && b.By == ""
}
