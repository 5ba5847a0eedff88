// Command sweepd-logapi serves the nodes' logs to `kubectl sweepd`, as an aggregated API.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/internal/daemon"
	"github.com/sweepd/sweepd/internal/version"
	"github.com/sweepd/sweepd/logapi/server"
)

func main() { os.Exit(cli.Main(newCommand())) }

func newCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "sweepd-logapi",
		Short:   "Serve the nodes' logs to kubectl sweepd, to whoever may get pods/log",
		Example: "  helm upgrade sweepd deploy/helm/sweepd -n sweepd --reuse-values --set logAPI.enabled=true",
		Args:    cobra.NoArgs,
	}
	var options server.Options
	flags := root.Flags()
	flags.StringVar(&options.Namespace, "namespace", "sweepd", "the `NAMESPACE` of its Service, Secret and ConfigMap")
	flags.StringVar(&options.Name, "name", "sweepd-logapi", "the `NAME` of its Service, Secret and ConfigMap")
	flags.StringVar(&options.Address, "bind-address", ":9765", "the `HOST:PORT` to serve on")
	flags.IntVar(&options.MaxStreams, "max-streams", 400, "`COUNT` of containers whose logs it passes on at once")
	flags.DurationVar(&options.ShutdownDelay, "shutdown-delay", 0, "`DURATION` for which it goes on serving after SIGTERM")
	kubeconfig := flags.String("kubeconfig", "", "kubeconfig `FILE` (default the pod's service account)")
	root.RunE = func(command *cobra.Command, _ []string) (err error) {
		if options.MaxStreams < 1 {
			return cli.Usage(errors.New("--max-streams must be 1 or more"))
		}
		sink := daemon.NewLogSink(command.ErrOrStderr())
		klog.SetSlogLogger(sink.LibraryLogger())
		options.Log = sink.Logger()
		rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: *kubeconfig}
		if options.API, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig(); err != nil {
			return cli.Usage(fmt.Errorf("found no cluster: give --kubeconfig, or run in a pod with a service account: %w", err))
		}
		options.API.UserAgent = "sweepd-logapi/" + version.String()
		return server.Run(command.Context(), options)
	}
	root.AddCommand(cli.VersionCommand())
	return root
}
