// Command sweepd keeps a Kubernetes node's container logs under their limits,
// and cleans up after finished work.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/internal/config"
)

func main() { os.Exit(run()) }

func run() int {
	root := &cobra.Command{
		Use:   "sweepd",
		Short: "Keep a Kubernetes node's container logs under their limits, and clean up after finished work",
	}
	root.AddCommand(
		agentCommand(),
		statusCommand(),
		logsCommand(),
		gcCommand(),
		doctorCommand(),
		cli.ConfigCommand(config.DefaultAgent, nil),
		cli.VersionCommand(),
	)
	return cli.Main(root)
}
