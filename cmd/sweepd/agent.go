package main

import (
	"errors"
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/agent"
	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/internal/daemon"
)

func agentCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "agent",
		Short: "Rotate this node's container logs and collect what dead pods leave, until stopped",
		Args:  cobra.NoArgs,
	}
	flags := addNodeFlags(command)
	var logAPI agent.LogAPI
	command.Flags().TextVar(&logAPI.IP, "log-api-ip", netip.Addr{}, "serve logs to the log API on this `IP` of the pod (default none)")
	command.Flags().Uint16Var(&logAPI.Port, "log-api-port", 9764, "the `PORT` for that")
	command.Flags().IntVar(&logAPI.MaxStreams, "log-api-max-streams", 32, "`COUNT` of containers that the log API may read at once")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if logAPI.IP.IsValid() && (logAPI.IP.IsUnspecified() || logAPI.MaxStreams < 1) {
			return cli.Usage(errors.New("--log-api-ip must be an address that the log API can reach, and --log-api-max-streams 1 or more"))
		}
		d := daemon.New(command.ErrOrStderr())
		node := agent.Open(flags.source(), flags.access, d.Log, d.Registry)
		if node.AccessError != nil {
			return cli.Usage(node.AccessError)
		}
		err := agent.Run(command.Context(), d, node, logAPI)
		if errors.Is(err, kubelet.ErrAccountName) {
			return cli.Usage(err)
		}
		return err
	}
	return command
}
