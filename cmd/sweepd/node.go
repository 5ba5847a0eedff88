package main

import (
	"log/slog"
	"os"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/agent"
	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/internal/config"
)

// podConfig is where the DaemonSet mounts its configuration.
const podConfig = "/etc/sweepd/config.yaml"

// nodeFlags are those of every command that reads the node.
type nodeFlags struct {
	source func() config.Source[config.Agent]
	access agent.Access
}

func addNodeFlags(command *cobra.Command) *nodeFlags {
	setting := func(name, field, usage string) cli.SettingFlag {
		return cli.SettingFlag{Name: name, Fields: []string{field}, Usage: usage + " (overrides " + field + ")"}
	}
	flags := &nodeFlags{source: cli.SourceFlags(command, config.DefaultAgent, podConfig,
		setting("container-log-max-size", "containerLogMaxSize", "`SIZE` that no log file should pass, such as 10Mi"),
		setting("container-log-max-files", "containerLogMaxFiles", "`COUNT` of files to keep for each run of a container"),
		setting("container-log-max-workers", "containerLogMaxWorkers", "`COUNT` of containers to rotate at once"),
		setting("container-log-monitor-interval", "containerLogMonitorInterval", "`DURATION` between listings of the containers"),
		setting("container-runtime-endpoint", "containerRuntimeEndpoint", "the runtime's `SOCKET`"),
	)}
	command.Flags().StringVar(&flags.access.Kubeconfig, "kubeconfig", "", "`FILE` for reaching the API server (default $KUBECONFIG, else the pod's service account)")
	command.Flags().StringVar(&flags.access.NodeName, "node-name", os.Getenv("NODE_NAME"), "`NAME` of this Node (default $NODE_NAME)")
	command.Flags().StringVar(&flags.access.KubeletAccount, "kubelet-service-account", os.Getenv("KUBELET_SERVICE_ACCOUNT"),
		"`NAMESPACE/NAME` of the account whose token is sent to the kubelet (default $KUBELET_SERVICE_ACCOUNT)")
	command.Flags().StringVar(&flags.access.KubeletFiles.Path, "kubelet-config-file", os.Getenv("KUBELET_CONFIG_FILE"),
		"the kubelet's --config `FILE`, to read in place of asking it (default $KUBELET_CONFIG_FILE)")
	command.Flags().StringVar(&flags.access.KubeletFiles.DropInDir, "kubelet-config-dir", os.Getenv("KUBELET_CONFIG_DIR"),
		"the kubelet's --config-dir `DIR`, likewise (default $KUBELET_CONFIG_DIR)")
	return flags
}

// open is for a command that says itself what goes wrong.
func (f *nodeFlags) open() *agent.Node {
	return agent.Open(f.source(), f.access, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
}

// settingsForReading works beside an agent that has rejected its file, which is when the logs are most needed.
func settingsForReading(command *cobra.Command, node *agent.Node) (config.Agent, error) {
	settings, rejection, err := node.Source.Salvage()
	if rejection != nil {
		command.PrintErrf("sweepd: bad configuration; the defaults stand in for what is wrong, and a running agent keeps its older settings:\n  %s\n",
			strings.ReplaceAll(rejection.Error(), "\n", "\n  "))
	}
	return settings, err
}
