// Command sweepd-controller does the cleanup that belongs to no one node.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sweepd/sweepd/internal/cli"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/daemon"
	"github.com/sweepd/sweepd/internal/version"
)

func main() { os.Exit(cli.Main(newCommand())) }

func newCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sweepd-controller",
		Short: "Remove finished Jobs, stale per-node objects and expired objects, and retry failed CronJob runs",
		Args:  cobra.NoArgs,
	}
	source := cli.SourceFlags(root, config.DefaultController, "/etc/sweepd/controller.yaml",
		cli.SettingFlag{Name: "dry-run", Fields: []string{"dryRun"}, Switch: true, Usage: "change nothing, and log what would be done"},
		cli.SettingFlag{
			Name: "finished-job-ttl", Fields: []string{"finishedJobs.ttlAfterSucceeded", "finishedJobs.ttlAfterFailed"},
			Usage: "`DURATION` for which a finished Job stays, whatever its outcome; 0s keeps it",
		},
		cli.SettingFlag{Name: "nodes-gc-interval", Fields: []string{"nodeObjects.interval"}, Usage: "`DURATION` between sweeps for stale per-node objects; 0s for none"},
	)
	kubeconfig := root.Flags().String("kubeconfig", "", "kubeconfig `FILE` (default $KUBECONFIG, ~/.kube/config, or the pod's service account)")
	root.RunE = func(command *cobra.Command, _ []string) error {
		// A bad configuration is told first, even where there is no cluster.
		if _, err := source().Load(); err != nil {
			return err
		}
		api, namespace, err := findCluster(*kubeconfig)
		if err != nil {
			return cli.Usage(err)
		}
		d := daemon.New(command.ErrOrStderr())
		return daemon.Run(command.Context(), d, source(), newProgram(d, api, namespace).newService)
	}
	root.AddCommand(cli.ConfigCommand(config.DefaultController), cli.VersionCommand())
	return root
}

// findCluster returns the way to the API server, and the controller's own namespace.
func findCluster(kubeconfig string) (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	api, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errors.New("found no cluster: give --kubeconfig, set KUBECONFIG, or run in a pod with a service account")
	} else if err != nil {
		return nil, "", fmt.Errorf("read the kubeconfig: %w", err)
	}
	api.UserAgent = "sweepd-controller/" + version.String()
	if own, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace"); err == nil {
		return api, strings.TrimSpace(string(own)), nil
	}
	namespace, _, err := loader.Namespace()
	return api, namespace, err
}
