package apicache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// errMissing is a resource that the API server does not have.
var errMissing = errors.New("no such resource")

// Resource is a kind of object that the API server serves.
type Resource struct {
	schema.GroupVersionResource
	APIVersion, Kind string
	Namespaced       bool
}

// Resolve finds a resource by the name that RBAC knows it by, such as configmaps
// or deployments.apps. It asks about that one group, so a broken one stops no other.
func (c *Client) Resolve(ctx context.Context, name string) (Resource, error) {
	wanted := schema.ParseGroupResource(name)
	discovery := c.Typed.Discovery().RESTClient()
	prefix, versions := "/api", []string{"v1"}
	if wanted.Group != "" {
		var group metav1.APIGroup
		prefix = "/apis/" + wanted.Group
		if err := discovery.Get().AbsPath(prefix).Do(ctx).Into(&group); apierrors.IsNotFound(err) {
			return Resource{}, fmt.Errorf("%w: the API server has no group %s", errMissing, wanted.Group)
		} else if err != nil {
			return Resource{}, err
		}
		versions = []string{group.PreferredVersion.Version}
		for _, version := range group.Versions {
			if version != group.PreferredVersion {
				versions = append(versions, version.Version)
			}
		}
	}

	var broken error
	hint := "write the plural and the group, such as deployments.apps"
	for _, version := range versions {
		var served metav1.APIResourceList
		if err := discovery.Get().AbsPath(prefix, version).Do(ctx).Into(&served); err != nil {
			broken = err // Another version may serve it.
			continue
		}
		for _, candidate := range served.APIResources {
			found := wanted.WithVersion(version)
			switch {
			case candidate.Name == wanted.Resource:
				return Resource{
					GroupVersionResource: found, APIVersion: found.GroupVersion().String(),
					Kind: candidate.Kind, Namespaced: candidate.Namespaced,
				}, nil
			case strings.Contains(candidate.Name, "/"): // A subresource.
			case strings.EqualFold(candidate.Kind, wanted.Resource), slices.Contains(candidate.ShortNames, wanted.Resource):
				hint = "did you mean " + schema.GroupResource{Group: wanted.Group, Resource: candidate.Name}.String()
			}
		}
	}
	return Resource{}, cmp.Or(broken, fmt.Errorf("%w: %s", errMissing, hint))
}
