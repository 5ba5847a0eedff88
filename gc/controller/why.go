package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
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
func Why(ctx context.Context, target Target, typeName, name string) (Answer, error) {
	built, err := target.load(ctx)
	if err != nil {
		return Answer{}, err
	}
	resource, err := resolve(ctx, built.Client, typeName)
	if err != nil {
		return Answer{}, err
	}
	about := gc.Object{Kind: resource.Kind, Name: name}
	if resource.Namespaced {
		about.Namespace = cmp.Or(target.Namespace, target.DefaultNamespace)
	}
	// The controller's own account may list what it watches, but not get it.
	byName := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
	found, err := built.Client.Metadata.Resource(resource.GroupVersionResource).Namespace(about.Namespace).List(ctx, byName)
	if err != nil {
		return Answer{}, err
	}
	if len(found.Items) == 0 {
		return whyGone(ctx, built.Client, about)
	}

	findings, err := built.judge(ctx, resource.GroupResource().String())
	if err != nil {
		return Answer{}, err
	}
	finding := findings[found.Items[0].UID]
	if finding == nil {
		// No controller keeps track of it.
		object := built.Policy.Read(resource, &found.Items[0])
		reason := cmp.Or(built.Policy.Decide(object).Reason, reasonNotCovered)
		return Answer{Item: itemOf(policy.Finding{Object: object, Verdict: gc.Keep(reason)}, false)}, nil
	}
	return Answer{Item: itemOf(*finding, target.Settings.DryRun), Rules: built.Policy.Explain(finding.Object)}, nil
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
