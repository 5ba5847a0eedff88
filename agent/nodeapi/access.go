package nodeapi

import (
	"context"
	"net/http"
)

// Access is a verb on a resource, in all namespaces.
type Access struct {
	Verb     string `json:"verb"`
	Group    string `json:"group"`
	Resource string `json:"resource"`
}

// accessReview is the part of a SelfSubjectAccessReview that the agent uses.
type accessReview struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		ResourceAttributes Access `json:"resourceAttributes"`
	} `json:"spec"`
	Status struct {
		Allowed bool `json:"allowed"`
	} `json:"status,omitzero"`
}

// Allows asks whether the client's credentials give that access. Every user may ask this.
func (c *Client) Allows(ctx context.Context, access Access) (bool, error) {
	const resource = "selfsubjectaccessreviews"
	asked := accessReview{APIVersion: "authorization.k8s.io/v1", Kind: "SelfSubjectAccessReview"}
	asked.Spec.ResourceAttributes = access
	var answer accessReview
	request := c.request(http.MethodPost).AbsPath("/apis", asked.APIVersion).Resource(resource)
	err := send(ctx, operation{"create", resource}, request, asked, &answer)
	return answer.Status.Allowed, err
}

// CheckReportCRD fails if the API server does not serve NodeReports.
func (c *Client) CheckReportCRD(ctx context.Context) error {
	return read(ctx, operation{"discover", reports}, c.request(http.MethodGet).AbsPath(reportsAPI), &struct{}{})
}
