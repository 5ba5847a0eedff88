// Command sweepd-controller does the cleanup that belongs to no one node.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/cmd/internal/plan"
	"github.com/sweepd/sweepd/gc/controller"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/daemon"
	"github.com/sweepd/sweepd/internal/version"
)

const gcPercent = 40

func main() { os.Exit(cli.Main(newCommand())) }

func newCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sweepd-controller",
		Short: "Remove objects by rules, leases and TTLs, and retry failed CronJob runs",
		Args:  cobra.NoArgs,
	}
	source, kubeconfig := addFlags(root)
	root.RunE = func(command *cobra.Command, _ []string) error {
		// A bad configuration is told first, even where there is no cluster.
		if _, err := source().Load(); err != nil {
			return err
		}
		api, namespace, err := findCluster(*kubeconfig)
		if err != nil {
			return cli.Usage(err)
		}
		// The heap is mostly the watched objects, which live long. Go's default would let it grow to twice their size.
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(gcPercent)
		}
		d := daemon.New(command.ErrOrStderr())
		if err := d.AuthorizeScrapers(api); err != nil {
			return err
		}
		program, err := controller.NewProgram(api, namespace, d.Log, d.Registry)
		if err != nil {
			return err
		}
		return daemon.Run(command.Context(), d, source(), program.NewService)
	}
	root.AddCommand(
		plan.Command(root.Name(), planFlags), plan.WhyCommand(root.Name(), planFlags),
		cli.ConfigCommand(config.DefaultController, controller.Check), cli.VersionCommand(),
	)
	return root
}

// addFlags adds the flags that say where the settings and the cluster are.
func addFlags(command *cobra.Command) (source func() config.Source[config.Controller], kubeconfig *string) {
	unchecked := cli.SourceFlags(command, config.DefaultController, "/etc/sweepd/controller.yaml",
		cli.SettingFlag{Name: "dry-run", Fields: []string{"dryRun"}, Switch: true, Usage: "change nothing, and log what would be done"},
		cli.SettingFlag{
			Name: "finished-job-ttl", Fields: []string{"finishedJobs.ttlAfterSucceeded", "finishedJobs.ttlAfterFailed"},
			Usage: "`DURATION` for which a finished Job stays, whatever its outcome; 0s keeps it",
		},
		cli.SettingFlag{Name: "nodes-gc-interval", Fields: []string{"nodeObjects.interval"}, Usage: "`DURATION` between sweeps for stale per-node objects; 0s for none"},
	)
	source = func() config.Source[config.Controller] {
		checked := unchecked()
		checked.Check = controller.Check
		return checked
	}
	return source, command.Flags().String("kubeconfig", "", "kubeconfig `FILE` (default $KUBECONFIG, ~/.kube/config, or the pod's service account)")
}

func planFlags(command *cobra.Command) func(context.Context) (controller.Target, error) {
	source, kubeconfig := addFlags(command)
	namespace := command.Flags().StringP("namespace", "n", "", "the `NAMESPACE` to look at")
	return func(context.Context) (controller.Target, error) {
		settings, err := source().Load()
		if err != nil {
			return controller.Target{}, err
		}
		if source().Path == "" {
			command.PrintErrln("sweepd-controller: with no --config, the default settings apply")
		}
		api, own, err := findCluster(*kubeconfig)
		if err != nil {
			return controller.Target{}, cli.Usage(err)
		}
		return controller.Target{API: api, Settings: settings, ControllerNamespace: own, Namespace: *namespace, DefaultNamespace: own}, nil
	}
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
