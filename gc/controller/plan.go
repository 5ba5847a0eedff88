package controller

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/internal/config"
)

// Target is a cluster, and the settings of its controller.
type Target struct {
	API      *rest.Config
	Settings config.Controller
	// ControllerNamespace is where the controller runs.
	ControllerNamespace string
	// Namespace is the one that the user gave, or empty. DefaultNamespace is the kubeconfig's.
	Namespace, DefaultNamespace string
}

// Action is what becomes of an object.
type Action string

// The actions.
const (
	Delete Action = "delete"
	// Wait is for an object that goes at a known time.
	Wait Action = "wait"
	Keep Action = "keep"
)

// Item is the verdict on one object.
type Item struct {
	Action    Action    `json:"action"`
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	Due       time.Time `json:"due,omitzero"`
	By        string    `json:"by,omitempty"`
	Reason    string    `json:"reason"`
	Detail    string    `json:"detail,omitempty"`
	// DryRun is set if the deletion would only be logged.
	DryRun bool `json:"dryRun,omitempty"`
}

// Stay counts the objects that stay for one reason.
type Stay struct {
	Kind   string `json:"kind"`
	By     string `json:"by,omitempty"`
	Reason string `json:"reason"`
	Count  int    `json:"count"`
	// Detail is set for a rule that is held.
	Detail string `json:"detail,omitempty"`
}

// Plan is what the controller would do if it started now.
type Plan struct {
	At     time.Time `json:"at"`
	Delete []Item    `json:"delete"`
	Wait   []Item    `json:"wait"`
	Keep   []Stay    `json:"keep"`
	// OnlyNamespace is set if the user may read no more than that.
	OnlyNamespace string `json:"onlyNamespace,omitempty"`
	// ExcludeNamespaces were not looked at.
	ExcludeNamespaces []string `json:"excludeNamespaces"`
}

// MakePlan builds the real features as a dry run, has them list once, and returns their verdicts.
// With an error, it also returns the plan for the resources that could be read, if there is one.
// For a user who may not read the whole cluster, it reads only the target's namespace.
func MakePlan(ctx context.Context, target Target) (*Plan, error) {
	p, err := makePlan(ctx, target, "")
	own := target.Namespace
	if p == nil {
		own = cmp.Or(own, target.DefaultNamespace)
	}
	if !apierrors.IsForbidden(err) || own == "" {
		return p, err
	}
	return makePlan(ctx, target, own)
}

func makePlan(ctx context.Context, target Target, only string) (*Plan, error) {
	built, err := target.build(only)
	if err != nil {
		return nil, err
	}
	if err := built.Policy.Watches.Load(ctx); err != nil {
		return nil, err
	}
	findings, err := built.judge(ctx, "")
	p := &Plan{At: time.Now(), Delete: []Item{}, Wait: []Item{}, Keep: []Stay{}, OnlyNamespace: only, ExcludeNamespaces: target.Settings.ExcludeNamespaces}
	stays := map[Stay]int{}
	for _, finding := range findings {
		item := itemOf(*finding, target.Settings.DryRun)
		switch {
		case target.Namespace != "" && item.Namespace != target.Namespace && (item.Kind != "Namespace" || item.Name != target.Namespace):
		case item.Action == Delete:
			p.Delete = append(p.Delete, item)
		case item.Action == Wait:
			p.Wait = append(p.Wait, item)
		case item.Reason == policy.ReasonRuleHeld:
			stays[Stay{Kind: item.Kind, By: item.By, Reason: item.Reason, Detail: item.Detail}]++
		default:
			stays[Stay{Kind: item.Kind, By: item.By, Reason: item.Reason}]++
		}
	}
	for stay, count := range stays {
		stay.Count = count
		p.Keep = append(p.Keep, stay)
	}
	p.sort()
	return p, err
}

func (p *Plan) sort() {
	byTime := func(a, b Item) int {
		return cmp.Or(a.Due.Compare(b.Due), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}
	slices.SortFunc(p.Delete, byTime)
	slices.SortFunc(p.Wait, byTime)
	slices.SortFunc(p.Keep, func(a, b Stay) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.By, b.By))
	})
}

func itemOf(finding policy.Finding, dryRun bool) Item {
	o := finding.Object
	item := Item{
		Action: Keep, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name,
		Due: finding.Verdict.Due.UTC(), By: finding.By, Reason: finding.Verdict.Reason, Detail: finding.Detail,
	}
	switch {
	case finding.Verdict.Delete:
		item.Action = Delete
	case !item.Due.IsZero():
		item.Action = Wait
	case item.Reason == policy.ReasonBadKeys:
		item.Detail = o.BadKeys
	}
	item.DryRun = item.Action != Keep && (dryRun || finding.DryRun)
	return item
}

// build returns features that can change nothing. They read one namespace, or all if that is empty.
func (t Target) build(only string) (*Features, error) {
	program, err := NewProgram(t.API, t.ControllerNamespace, slog.New(slog.DiscardHandler), nil)
	if err != nil {
		return nil, err
	}
	program.client = program.client.In(only)
	t.Settings.DryRun = true
	if only != "" {
		t.Settings.NodeObjects.Resources = nil // Their verdict needs the Nodes, and the share of all that are stale.
	}
	return program.Build(t.Settings, nil)
}

// judge returns, for each object, the finding that counts.
func (f *Features) judge(ctx context.Context, resource string) (map[types.UID]*policy.Finding, error) {
	findings, failures := make([][]policy.Finding, len(f.Controllers)), make([]error, len(f.Controllers))
	var judging sync.WaitGroup
	for i, feature := range f.Controllers {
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
