package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/internal/version"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/client"
)

// cluster is kubectl's own flags, and what they choose.
type cluster struct {
	config      clientcmd.ClientConfig
	overrides   clientcmd.ConfigOverrides
	nodeTimeout time.Duration
}

func addClusterFlags(root *cobra.Command) *cluster {
	c, flags := &cluster{}, root.PersistentFlags()
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	flags.StringVar(&rules.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file to use")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(&c.overrides, flags, names)
	flags.DurationVar(&c.nodeTimeout, "node-timeout", logapi.DefaultNodeTimeout, "How long a node may be silent before it is named as missing, from 2s to 1m")
	c.config = clientcmd.NewInteractiveDeferredLoadingClientConfig(rules, &c.overrides, root.InOrStdin())

	_ = root.RegisterFlagCompletionFunc(clientcmd.FlagContext, func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := c.config.RawConfig() // Without one there is nothing to offer.
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
	_ = root.RegisterFlagCompletionFunc(clientcmd.FlagNamespace, c.completeNamespaces)
	return c
}

func (c *cluster) connect() (*client.Client, error) {
	if _, err := time.ParseDuration(c.overrides.ClusterInfo.Server); err == nil {
		return nil, cli.Usage(fmt.Errorf("-s is --server, as in kubectl; write --since %s", c.overrides.ClusterInfo.Server))
	}
	if c.nodeTimeout < 2*logapi.HeartbeatInterval || c.nodeTimeout > time.Minute {
		return nil, cli.Usage(errors.New("--node-timeout must be from 2s to 1m"))
	}
	config, err := c.config.ClientConfig()
	if err != nil {
		return nil, configError(err)
	}
	config.UserAgent = "kubectl-sweepd/" + version.String()
	return client.New(config, c.nodeTimeout)
}

func configError(err error) error {
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("found no cluster: give --kubeconfig, or set KUBECONFIG")
	}
	return cli.Usage(err)
}
