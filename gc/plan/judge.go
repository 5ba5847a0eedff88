package plan

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc/controller"
	"github.com/sweepd/sweepd/gc/policy"
)

// build returns controllers that can change nothing, with the namespaces loaded.
func build(ctx context.Context, target Target) (*controller.Features, error) {
	settings := target.Settings
	settings.DryRun = true
	program, err := controller.NewProgram(target.API, target.ControllerNamespace, slog.New(slog.DiscardHandler), nil)
	if err != nil {
		return nil, err
	}
	built, err := program.Build(settings, nil)
	if err != nil {
		return nil, err
	}
	return built, built.Namespaces.Load(ctx)
}

// judge returns, for each object, the finding that counts.
func judge(ctx context.Context, built *controller.Features, resource string) (map[types.UID]*policy.Finding, error) {
	findings, failures := make([][]policy.Finding, len(built.Controllers)), make([]error, len(built.Controllers))
	var judging sync.WaitGroup
	for i, feature := range built.Controllers {
		judging.Go(func() { findings[i], failures[i] = feature.Plan(ctx, resource) })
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
