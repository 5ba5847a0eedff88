package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/internal/config"
)

// Gone is the Action for an object that sweepd has deleted.
const Gone Action = "gone"

const reasonNotCovered = "not_covered"

// deletionEvents are the reasons of the Events that tell of a deletion.
var deletionEvents = []string{
	"DeletedByRule", "FinishedJobDeleted", "FinishedPodDeleted", "RetryJobDeleted", "StaleNodeObjectDeleted", "LeaseExpired",
}

// Answer is the verdict on one object, and how it fared with each rule. For one that is Gone, the Item is from the Event.
type Answer struct {
	Item
	Rules []policy.Trial `json:"rules,omitempty"`
}

// Why judges one object. Its type is written as for kubectl.
// For a user who may not read the whole cluster, it reads only the object's namespace.
func Why(ctx context.Context, target Target, typeName, name string) (Answer, error) {
	built, err := target.build("")
	if err != nil {
		return Answer{}, err
	}
	resource, err := resolve(ctx, built.Client, typeName)
	if err != nil {
		return Answer{}, err
	}
	about, own := gc.Object{Kind: resource.Kind, Name: name}, ""
	switch resourceName := resource.GroupResource().String(); {
	case resourceName == "namespaces":
		own = name
	case resource.Namespaced:
		about.Namespace = cmp.Or(target.Namespace, target.DefaultNamespace)
		if !slices.ContainsFunc(target.Settings.NodeObjects.Resources, func(r config.NodeResource) bool { return r.Resource == resourceName }) {
			own = about.Namespace
		}
	}
	answer, err := built.why(ctx, resource, about, target.Settings.DryRun)
	if !apierrors.IsForbidden(err) || own == "" {
		return answer, err
	}
	if built, err = target.build(own); err != nil {
		return Answer{}, err
	}
	return built.why(ctx, resource, about, target.Settings.DryRun)
}

func (f *Features) why(ctx context.Context, resource apicache.Resource, about gc.Object, dryRun bool) (Answer, error) {
	found, err := f.find(ctx, resource, about)
	if err != nil {
		return Answer{}, err
	}
	if found == nil {
		return whyGone(ctx, f.Client, about)
	}
	if err := f.Policy.Watches.Load(ctx); err != nil {
		return Answer{}, err
	}
	findings, err := f.judge(ctx, resource.GroupResource().String())
	if err != nil {
		return Answer{}, err
	}
	finding := findings[found.UID]
	if finding == nil {
		// No controller keeps track of it.
		object := f.Policy.Read(resource, found)
		reason := cmp.Or(f.Policy.Decide(object).Reason, reasonNotCovered)
		return Answer{Item: itemOf(policy.Finding{Object: object, Verdict: gc.Keep(reason)}, false)}, nil
	}
	return Answer{Item: itemOf(*finding, dryRun), Rules: f.Policy.Explain(finding.Object)}, nil
}

// find returns nil if there is no such object.
func (f *Features) find(ctx context.Context, resource apicache.Resource, about gc.Object) (*metav1.PartialObjectMetadata, error) {
	client := f.Client.Metadata.Resource(resource.GroupVersionResource).Namespace(about.Namespace)
	// A member of a namespace may get it, but not list it. For the controller's own account it is the reverse.
	if f.Client.Only != "" && !resource.Namespaced {
		return client.Get(ctx, about.Name, metav1.GetOptions{})
	}
	found, err := client.List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", about.Name).String()})
	if err != nil || len(found.Items) == 0 {
		return nil, err
	}
	return &found.Items[0], nil
}

func resolve(ctx context.Context, client *apicache.Client, typeName string) (apicache.Resource, error) {
	discovery := memory.NewMemCacheClient(client.Typed.Discovery())
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(discovery), discovery, nil)
	found, err := mapper.ResourceFor(schema.ParseGroupResource(strings.ToLower(typeName)).WithVersion(""))
	if meta.IsNoMatchError(err) {
		return apicache.Resource{}, fmt.Errorf("the API server has no type %q", typeName)
	} else if err != nil {
		return apicache.Resource{}, err
	}
	return client.Resolve(ctx, found.GroupResource().String())
}

func whyGone(ctx context.Context, client *apicache.Client, about gc.Object) (Answer, error) {
	selector := fields.Set{"source": EventSource, "involvedObject.kind": about.Kind, "involvedObject.name": about.Name}
	list, err := client.Typed.CoreV1().Events(cmp.Or(about.Namespace, metav1.NamespaceDefault)).
		List(ctx, metav1.ListOptions{FieldSelector: selector.AsSelector().String()})
	if err != nil {
		return Answer{}, fmt.Errorf("%s %s does not exist, and its Events cannot be read: %w", about.Kind, about, err)
	}
	item, latest := Item{Action: Gone, Kind: about.Kind, Namespace: about.Namespace, Name: about.Name}, time.Time{}
	for _, event := range list.Items {
		if at := event.LastTimestamp.Time; slices.Contains(deletionEvents, event.Reason) && at.After(latest) {
			latest, item.Due, item.Reason, item.Detail = at, at.UTC(), event.Reason, event.Message
		}
	}
	if latest.IsZero() {
		return Answer{}, fmt.Errorf("%s %s does not exist, and no Event says that sweepd deleted it; Events last an hour by default", about.Kind, about)
	}
	return Answer{Item: item}, nil
}
