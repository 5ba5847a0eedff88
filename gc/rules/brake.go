package rules

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/internal/config"
)

const (
	// recordName is the ConfigMap that has the version of each rule that was checked, by the rule's name.
	recordName = "sweepd-controller-rules"
	// heldPrefix stands before the version of a rule that did not pass.
	heldPrefix = "held "
)

// brake holds a new or changed rule that would at once delete too much, and remembers the rules that it let pass.
type brake struct {
	policy.Shared
	// maxPercent is the share of its resource that a rule may delete at once. Zero means no limit.
	maxPercent int
	// namespace has the record. If it is empty, every rule is a new one.
	namespace string
	// mu lets one resource at a time read and write the record.
	mu sync.Mutex
}

func newBrake(cfg config.Controller, shared policy.Shared) *brake {
	return &brake{Shared: shared, maxPercent: cfg.MaxRuleDeletePercent, namespace: cmp.Or(cfg.LeaderElection.ResourceNamespace, shared.Namespace)}
}

// check takes how many of a resource's objects each of its rules would delete now.
// It returns the rules that are held, each with the cause.
func (b *brake) check(ctx context.Context, resource string, due map[*policy.Rule]int, total int) map[*policy.Rule]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	record, err := b.read(ctx)
	if err != nil {
		b.Log.Error("cannot read which rules ran before, so each counts as new", "err", err)
	}
	held, checked := map[*policy.Rule]string{}, b.stillInForce(record.Data)
	for _, r := range b.Policy.Rules()[resource] {
		tooMany, share := due[r]*100 > total*b.maxPercent, fmt.Sprintf("%d of %d %s, which is more", due[r], total, resource)
		if b.Client.Only != "" {
			// One namespace does not tell, so take what the controller found.
			tooMany, share = checked[r.Name] == heldPrefix+r.Version, "more of the cluster's "+resource
		}
		switch {
		case r.Keep, r.DryRun:
		case b.maxPercent > 0 && tooMany && r.Confirm != r.Version && checked[r.Name] != r.Version:
			checked[r.Name] = heldPrefix + r.Version
			held[r] = fmt.Sprintf("Rule %s is new or changed, and would at once delete %s than maxRuleDeletePercent (%d). "+
				"If that is right, add confirm: %s to the rule", r.Name, share, b.maxPercent, r.Version)
		default:
			checked[r.Name] = r.Version
		}
	}
	if err == nil && b.namespace != "" && !b.Deleter.DryRun() && !maps.Equal(checked, record.Data) {
		if err := b.write(ctx, record, checked); err != nil {
			b.Log.Error("cannot record which rules run, so each will count as new after a restart", "err", err)
		}
	}
	return held
}

// stillInForce drops the rules that were removed, changed or made a dry run, so that each is new when it returns.
func (b *brake) stillInForce(recorded map[string]string) map[string]string {
	checked := map[string]string{}
	for _, rules := range b.Policy.Rules() {
		for _, r := range rules {
			if !r.DryRun && strings.TrimPrefix(recorded[r.Name], heldPrefix) == r.Version {
				checked[r.Name] = recorded[r.Name]
			}
		}
	}
	return checked
}

// read returns an empty record, to be created, if it finds none.
func (b *brake) read(ctx context.Context) (*corev1.ConfigMap, error) {
	record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: recordName, Labels: map[string]string{"sweepd.io/keep": "true"}}}
	if b.namespace == "" {
		return record, nil
	}
	retriable := func(err error) bool { return !apierrors.IsForbidden(err) && ctx.Err() == nil }
	err := retry.OnError(retry.DefaultBackoff, retriable, func() error {
		found, err := b.Client.Typed.CoreV1().ConfigMaps(b.namespace).Get(ctx, recordName, metav1.GetOptions{})
		if err == nil {
			record = found
		} else if !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
	return record, err
}

func (b *brake) write(ctx context.Context, record *corev1.ConfigMap, checked map[string]string) (err error) {
	record.Data = checked
	if record.ResourceVersion == "" {
		_, err = b.Client.Typed.CoreV1().ConfigMaps(b.namespace).Create(ctx, record, metav1.CreateOptions{})
	} else {
		_, err = b.Client.Typed.CoreV1().ConfigMaps(b.namespace).Update(ctx, record, metav1.UpdateOptions{})
	}
	return err
}
