package nodeapi

import (
	"context"
	"maps"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// APIServiceCA returns the caBundle of an APIService.
func (c *Client) APIServiceCA(ctx context.Context, name string) ([]byte, error) {
	var service struct{ Spec struct{ CABundle []byte } }
	request := c.request(http.MethodGet).AbsPath("/apis/apiregistration.k8s.io/v1").Resource("apiservices").Name(name)
	err := read(ctx, operation{"get", "apiservices"}, request, &service)
	return service.Spec.CABundle, err
}

// AnnotateReport gives the node's report these annotations, and makes the report if there is none.
func (c *Client) AnnotateReport(ctx context.Context, annotations map[string]string) error {
	report, err := c.LoadReport(ctx)
	if err != nil {
		return err
	}
	before := maps.Clone(report.Metadata.Annotations)
	for key, value := range annotations {
		metav1.SetMetaDataAnnotation(&report.Metadata, key, value)
	}
	if maps.Equal(before, report.Metadata.Annotations) {
		return nil
	}
	if report.Status.UpdatedAt.IsZero() {
		report.Status.UpdatedAt = time.Now().Truncate(time.Second)
	}
	return c.SaveReportIfUnchanged(ctx, report)
}
