package server

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/kubernetes"
)

// authenticationConfig is the ConfigMap in which the API server says how to know it.
const authenticationConfig = "extension-apiserver-authentication"

// newAuthenticator believes only the API server, as a front proxy with its client certificate.
// A token or a user's own certificate is not taken, so every request has passed the API server and its audit log.
func newAuthenticator(ctx context.Context, client kubernetes.Interface) (authenticator.Request, func() error, error) {
	ca, err := dynamiccertificates.NewDynamicCAFromConfigMapController(
		"front-proxy", metav1.NamespaceSystem, authenticationConfig, "requestheader-client-ca-file", client)
	if err != nil {
		return nil, nil, err
	}
	headers := headerrequest.NewRequestHeaderAuthRequestController(authenticationConfig, metav1.NamespaceSystem, client,
		"requestheader-username-headers", "requestheader-uid-headers", "requestheader-group-headers",
		"requestheader-extra-headers-prefix", "requestheader-allowed-names")
	// Before the CA, since no list of names admits every name.
	if err := headers.RunOnce(ctx); err != nil {
		return nil, nil, err
	}
	go headers.Run(ctx, 1)
	go ca.Run(ctx, 1)

	ready := func() error {
		if _, known := ca.VerifyOptions(); !known {
			return errors.New("the ConfigMap " + authenticationConfig + " has no CA for a front proxy: API aggregation may be off in this cluster")
		}
		return nil
	}
	type list = headerrequest.StringSliceProviderFunc
	return headerrequest.NewDynamicVerifyOptionsSecure(ca.VerifyOptions, list(headers.AllowedClientNames),
		list(headers.UsernameHeaders), list(headers.UIDHeaders), list(headers.GroupHeaders), list(headers.ExtraHeaderPrefixes)), ready, nil
}

// newAuthorizer asks the API server. Its cache is only for the burst of requests that one command makes.
func newAuthorizer(client kubernetes.Interface) (authorizer.Authorizer, error) {
	return authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: client.AuthorizationV1(),
		AllowCacheTTL:             time.Second,
		DenyCacheTTL:              time.Second,
		WebhookRetryBackoff:       &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 3},
	}.New()
}
