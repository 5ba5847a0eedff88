// Package brake holds a new or changed rule that would at once delete too much, and remembers the rules that it let pass.
package brake

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/sweepd/sweepd/gc/policy"
)

// recordName is the ConfigMap that has the version of each rule that passed, by the rule's name.
const recordName = "sweepd-controller-rules"

// Options are what a Brake needs.
type Options struct {
	Rules policy.RuleSet
	// MaxPercent is the share of its resource that a rule may delete at once. Zero means no limit.
	MaxPercent int
	// Record is nil if there is nowhere to remember, which makes every rule a new one.
	Record typedcorev1.ConfigMapInterface
	DryRun bool
	Log    *slog.Logger
}

// Brake is safe for concurrent use.
type Brake struct {
	options Options
	// mu lets one resource at a time read and write the record.
	mu sync.Mutex
}

// New returns a Brake.
func New(options Options) *Brake { return &Brake{options: options} }

// Check takes how many of a resource's objects each of its rules would delete now.
// It returns the rules that are held, each with the cause.
func (b *Brake) Check(ctx context.Context, resource string, due map[*policy.Rule]int, total int) map[*policy.Rule]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	record, err := b.read(ctx)
	if err != nil {
		b.options.Log.Error("cannot read which rules ran before, so each counts as new", "err", err)
	}
	held, passed := map[*policy.Rule]string{}, b.stillInForce(record.Data)
	for _, r := range b.options.Rules[resource] {
		tooMany := b.options.MaxPercent > 0 && due[r]*100 > total*b.options.MaxPercent
		switch {
		case r.Keep, r.DryRun:
		case tooMany && r.Confirm != r.Version && passed[r.Name] != r.Version:
			held[r] = fmt.Sprintf("Rule %s is new or changed, and would at once delete %d of %d %s, which is more than "+
				"maxRuleDeletePercent (%d). If that is right, add confirm: %s to the rule",
				r.Name, due[r], total, resource, b.options.MaxPercent, r.Version)
		default:
			passed[r.Name] = r.Version
		}
	}
	if err == nil && b.options.Record != nil && !b.options.DryRun && !maps.Equal(passed, record.Data) {
		if err := b.write(ctx, record, passed); err != nil {
			b.options.Log.Error("cannot record which rules run, so each will count as new after a restart", "err", err)
		}
	}
	return held
}

// stillInForce drops the rules that were removed, changed or made a dry run, so that each is new when it returns.
func (b *Brake) stillInForce(recorded map[string]string) map[string]string {
	passed := map[string]string{}
	for _, rules := range b.options.Rules {
		for _, r := range rules {
			if !r.DryRun && recorded[r.Name] == r.Version {
				passed[r.Name] = r.Version
			}
		}
	}
	return passed
}

// read returns an empty record, to be created, if it finds none.
func (b *Brake) read(ctx context.Context) (*corev1.ConfigMap, error) {
	record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: recordName, Labels: map[string]string{"sweepd.io/keep": "true"}}}
	if b.options.Record == nil {
		return record, nil
	}
	retriable := func(err error) bool { return !apierrors.IsForbidden(err) && ctx.Err() == nil }
	err := retry.OnError(retry.DefaultBackoff, retriable, func() error {
		found, err := b.options.Record.Get(ctx, recordName, metav1.GetOptions{})
		if err == nil {
			record = found
		} else if !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
	return record, err
}

func (b *Brake) write(ctx context.Context, record *corev1.ConfigMap, passed map[string]string) (err error) {
	record.Data = passed
	if record.ResourceVersion == "" {
		_, err = b.options.Record.Create(ctx, record, metav1.CreateOptions{})
	} else {
		_, err = b.options.Record.Update(ctx, record, metav1.UpdateOptions{})
	}
	return err
}
