package client

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

// Resolve turns what only the API server knows of a selection into what the nodes know.
func (c *Client) Resolve(ctx context.Context, selection logapi.Selection) (logapi.Selection, error) {
	if selection.Owner.Kind != logapi.KindService {
		return selection, nil
	}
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
