// Command kubectl-sweepd is the plugin `kubectl sweepd`. It reads the logs that sweepd keeps, those of deleted pods included.
package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/cmd/internal/plan"
)

// completer is the name under which kubectl asks a plugin for completions.
const completer = "kubectl_complete-sweepd"

func main() {
	root := newCommand()
	if strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == completer {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	os.Exit(cli.Main(root))
}

func newCommand() *cobra.Command {
	root := &cobra.Command{
		Use:         "kubectl-sweepd",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl sweepd"},
		Short:       "Read the logs that sweepd keeps on the nodes, those of deleted pods included, and see what it will delete",
		Example: `  kubectl sweepd logs job/nightly
  kubectl sweepd logs deploy/web --since 1h --grep timeout
  kubectl sweepd logs -l app=web -f
  kubectl sweepd search 'timeout level>=warn'
  kubectl sweepd ui
  kubectl sweepd pods
  kubectl sweepd top`,
	}
	cluster := addClusterFlags(root)
	version := cli.VersionCommand()
	version.Example = "  kubectl sweepd version"
	root.AddCommand(logsCommand(cluster), searchCommand(cluster), uiCommand(cluster), podsCommand(cluster), topCommand(cluster), doctorCommand(cluster), version)
	root.AddCommand(plan.Command(root.DisplayName(), cluster.planFlags), plan.WhyCommand(root.DisplayName(), cluster.planFlags))
	return root
}
