package policy

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agnivade/levenshtein"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sweepd/sweepd/gc/apicache"
)

const resolveInterval = 5 * time.Second

// resolver asks the API server for the resource of some rules until it is found. Until
// then the name may be a misspelling, and what the rules might be meant for stays.
type resolver struct {
	policy   *Policy
	client   *apicache.Client
	log      *slog.Logger
	resource string
	asked    atomic.Bool
}

// Run asks until the resource is found, or ctx ends.
func (r *resolver) Run(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, resolveInterval, true, func(ctx context.Context) (bool, error) { // Only ctx can fail it.
		found := r.resolve(ctx)
		if found {
			r.policy.notify(metav1.NamespaceAll)
		}
		return found, nil
	})
}

// Load asks once. A missing resource is no error here, since the listing of it fails too.
func (r *resolver) Load(ctx context.Context) error {
	r.resolve(ctx)
	return nil
}

// Synced reports whether the resource was asked for.
func (r *resolver) Synced() bool { return r.asked.Load() }

// Ready returns nil, since the watch of the resource says more.
func (*resolver) Ready() error { return nil }

func (r *resolver) resolve(ctx context.Context) (found bool) {
	defer r.asked.Store(true)
	_, err := r.client.Resolve(ctx, r.resource)
	for _, rule := range r.policy.rules[r.resource] {
		rule.resolved.Store(err == nil)
		if err != nil && ctx.Err() == nil && !r.asked.Load() {
			r.log.Error("a rule's resource is not found, so nothing that the rule might be meant to keep is deleted",
				"rule", rule.Name, "resource", r.resource, "err", err)
		}
	}
	return err == nil
}

// candidates returns a resource's rules, and those that might be meant for it, in the order of the settings.
func (p *Policy) candidates(resource string) []*Rule {
	p.mu.Lock()
	defer p.mu.Unlock()
	found, known := p.candidatesOf[resource]
	if known {
		return found
	}
	for _, rules := range p.rules {
		for _, r := range rules {
			// Any rule shields what it matches from later rules and the defaults, as a long TTL does from a short one.
			if r.Keep || resembles(r.Resource, resource) {
				found = append(found, r)
			}
		}
	}
	slices.SortFunc(found, func(a, b *Rule) int { return a.position - b.position })
	p.candidatesOf[resource] = found
	return found
}

// resembles reports whether two names of resources are the same but for a slip of the keys, or a wrong group.
func resembles(a, b string) bool {
	pluralA, _, _ := strings.Cut(a, ".")
	pluralB, _, _ := strings.Cut(b, ".")
	return levenshtein.ComputeDistance(a, b) <= 2 || levenshtein.ComputeDistance(pluralA, pluralB) <= 1
}
