package client

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

// Resolve turns what only the API server knows of a selection into what the nodes know.
// typed is the owner's type as the user gave it, in any of kubectl's spellings.
func (c *Client) Resolve(ctx context.Context, selection logapi.Selection, typed string) (logapi.Selection, error) {
	if selection.Owner.Name == "" {
		return selection, nil
	}
	// Pods outlive their owner's type, so one that the server does not know stays as it was typed.
	if mapping, err := c.mappingOf(typed); err == nil {
		selection.Owner.Kind = strings.ToLower(mapping.GroupVersionKind.Kind)
		if mapping.Resource.GroupResource() == (schema.GroupResource{Resource: "services"}) {
			return c.withServiceSelector(ctx, selection)
		}
	}
	return selection, nil
}

// mappingOf asks the server only for a type that is not one of Kubernetes' own.
func (c *Client) mappingOf(typed string) (*meta.RESTMapping, error) {
	if own, ok := podinfo.KindNamed(typed); ok {
		return &meta.RESTMapping{Resource: own.Resource, GroupVersionKind: own.Resource.GroupVersion().WithKind(own.Name), Scope: meta.RESTScopeNamespace}, nil
	}
	withVersion, resource := schema.ParseResourceArg(strings.ToLower(typed))
	kind, err := c.mapper.KindFor(resource.WithVersion(""))
	if err != nil && withVersion != nil {
		kind, err = c.mapper.KindFor(*withVersion)
	}
	if err != nil {
		return nil, err
	}
	return c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
}

func (c *Client) withServiceSelector(ctx context.Context, selection logapi.Selection) (logapi.Selection, error) {
	service, err := c.Core.Services(selection.Namespace).Get(ctx, selection.Owner.Name, metav1.GetOptions{})
	if err != nil {
		return selection, err
	}
	if len(service.Spec.Selector) == 0 {
		return selection, fmt.Errorf("the Service %s has no selector, and so no pods", service.Name)
	}
	selector := labels.Set(service.Spec.Selector).String()
	if selection.Labels != "" {
		selector += "," + selection.Labels
	}
	selection.Owner, selection.Labels = podinfo.Owner{}, selector
	return selection, nil
}
