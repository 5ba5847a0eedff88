package cli

import (
	_ "k8s.io/client-go/plugin/pkg/client/auth" // A kubeconfig may name the auth providers that kubectl has, such as oidc.
)
