// Command sweepd-logapi serves the nodes' logs to `kubectl sweepd`, as an aggregated API.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/internal/config"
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
	options := server.Options{Bucket: config.DefaultBucket()}
	flags := root.Flags()
	flags.StringVar(&options.Namespace, "namespace", "sweepd", "the `NAMESPACE` of its Service, Secret and ConfigMap")
	flags.StringVar(&options.Name, "name", "sweepd-logapi", "the `NAME` of its Service, Secret and ConfigMap")
	flags.StringVar(&options.Address, "bind-address", ":9765", "the `HOST:PORT` to serve on")
	flags.IntVar(&options.MaxStreams, "max-streams", 400, "`COUNT` of containers whose logs it passes on at once")
	flags.DurationVar(&options.ShutdownDelay, "shutdown-delay", 0, "`DURATION` for which it goes on serving after SIGTERM")
	addBucketFlags(flags, &options.Bucket)
	kubeconfig := flags.String("kubeconfig", "", "kubeconfig `FILE` (default the pod's service account)")
	root.RunE = func(command *cobra.Command, _ []string) (err error) {
		if options.MaxStreams < 1 {
			return cli.Usage(errors.New("--max-streams must be 1 or more"))
		}
		if err := options.Bucket.Validate(); err != nil {
			return cli.Usage(err)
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

// addBucketFlags names the flags after the chart's values.
func addBucketFlags(flags *pflag.FlagSet, b *config.Bucket) {
	flags.StringVar(&b.URL, "bucket.url", "", "the agents' bucket, as a `URL` like s3://NAME/PREFIX")
	flags.StringVar(&b.Endpoint, "bucket.endpoint", "", "the `URL` of a store other than AWS's")
	flags.StringVar(&b.Region, "bucket.region", "", "the bucket's `REGION` (default AWS_REGION, or us-east-1)")
	flags.StringVar(&b.CAFile, "bucket.caFile", "", "the `FILE` with the endpoint's CA")
	flags.StringVar(&b.Encryption, "bucket.encryption", "", "the catalogs' `ENCRYPTION`: AES256 or aws:kms")
	flags.StringVar(&b.KMSKeyID, "bucket.kmsKeyID", "", "the `KEY` for aws:kms")
	flags.StringVar(&b.Cluster, "bucket.cluster", "", "the cluster's `NAME` in the keys (default the UID of kube-system)")
	flags.TextVar(&b.FlushInterval, "bucket.flushInterval", b.FlushInterval, "the `DURATION` between two packs of a node")
	flags.TextVar(&b.TTL, "bucket.ttl", b.TTL, "the `DURATION` after which it deletes a pack, or 0s for never")
	flags.StringArrayVar(&b.ExcludeNamespaces, "bucket.excludeNamespaces", nil, "a `GLOB` of namespaces that the agents do not upload; can be repeated")
}
