package nodeapi

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// LoadConfig reads kubeconfig, else KUBECONFIG, else the pod's service account.
// With none it returns nil: root's own ~/.kube/config may be for any cluster.
func LoadConfig(kubeconfig string) (*rest.Config, error) {
	if paths := os.Getenv(clientcmd.RecommendedConfigPathEnvVar); kubeconfig != "" || paths != "" {
		loaded, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig, Precedence: filepath.SplitList(paths)}).Load()
		var config *rest.Config
		if err == nil {
			config, err = clientcmd.NewDefaultClientConfig(*loaded, nil).ClientConfig()
		}
		if clientcmd.IsEmptyConfig(err) {
			err = errors.New("it is missing or names no cluster")
		}
		if err != nil {
			return nil, fmt.Errorf("the kubeconfig %s: %w", cmp.Or(kubeconfig, paths), err)
		}
		return config, nil
	}
	config, err := rest.InClusterConfig()
	if errors.Is(err, rest.ErrNotInCluster) || errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return config, err
}
