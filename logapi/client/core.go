package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/sweepd/sweepd/logapi"
)

// getObject reads from the core API, with the user's own rights.
func getObject[T any](ctx context.Context, c *Client, path string, object *T) error {
	response, err := c.get(ctx, "/api/v1/"+path, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refusal, _ := logapi.ReadError(response)
		return refusal
	}
	return json.NewDecoder(response.Body).Decode(object)
}

// ServiceSelector reads a Service's selector.
func (c *Client) ServiceSelector(ctx context.Context, namespace, name string) (string, error) {
	var service struct {
		Spec struct{ Selector labels.Set }
	}
	if err := getObject(ctx, c, "namespaces/"+namespace+"/services/"+name, &service); err != nil {
		return "", err
	}
	if len(service.Spec.Selector) == 0 {
		return "", fmt.Errorf("the Service %s has no selector, and so no pods", name)
	}
	return service.Spec.Selector.String(), nil
}

// Namespaces lists their names.
func (c *Client) Namespaces(ctx context.Context) (names []string, err error) {
	var list struct {
		Items []struct{ Metadata struct{ Name string } }
	}
	err = getObject(ctx, c, "namespaces", &list)
	for _, item := range list.Items {
		names = append(names, item.Metadata.Name)
	}
	return names, err
}
