package main

import (
	"log/slog"
	"os"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc/node"
	"github.com/sweepd/sweepd/internal/config"
)

// linksDir is fixed in the kubelet, wherever podLogsDir is. Only links into podLogsDir are ever removed from it.
const linksDir = "/var/log/containers"

// membership is how this node reaches its cluster. api is nil if it has no way to.
type membership struct {
	api      *rest.Config
	nodeName string
}

func (f *nodeFlags) membership() (membership, error) {
	api, err := nodeapi.LoadConfig(f.kubeconfig)
	if err != nil {
		return membership{}, cli.Usage(err)
	}
	name := f.nodeName
	if name == "" {
		// The kubelet's default. A name that the cluster does not know is reported, and nothing is taken for gone.
		name, err = os.Hostname()
	}
	return membership{api: api, nodeName: strings.ToLower(strings.TrimSpace(name))}, err
}

func (m membership) collectorOptions(s config.Agent, client *cri.Client, log *slog.Logger) node.Options {
	return node.Options{
		Runtime: client, PodLogsDir: s.PodLogsDir, LinksDir: linksDir,
		API: m.api, NodeName: m.nodeName, Log: log,
		Interval: s.GC.Period(), MinAge: s.GC.MinAge.Std(), ReportInterval: s.Report.Period(),
		DryRun: s.GC.DryRun || s.ObserveOnly,
	}
}
