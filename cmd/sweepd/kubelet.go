package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/internal/config"
)

// kubeletClient returns nil if there is no API server to find the kubelet through.
func (f *nodeFlags) kubeletClient(metrics *nodeapi.Metrics) (*kubelet.Client, error) {
	member, err := f.membership()
	if err != nil || member.api == nil {
		return nil, err
	}
	api, err := nodeapi.New(member.api, member.nodeName, slog.New(slog.DiscardHandler), metrics)
	if err != nil {
		return nil, err
	}
	inPod := f.kubeconfig == "" && os.Getenv("KUBECONFIG") == "" && member.nodeName == os.Getenv("NODE_NAME")
	return kubelet.NewClient(kubelet.Options{API: api, ServiceAccount: f.kubeletAccount, Credentials: member.api, InPod: inPod})
}

// askKubelet asks once, and does not wait long.
func (f *nodeFlags) askKubelet(ctx context.Context) kubelet.Answer {
	client, err := f.kubeletClient(nodeapi.NewMetrics(nil))
	switch {
	case err != nil:
		return kubelet.Answer{GaveUp: true, Problem: err.Error()}
	case client == nil:
		return kubelet.NoAPIServer()
	}
	ctx, cancel := context.WithTimeout(ctx, 2*askTimeout)
	defer cancel()
	return client.Ask(ctx)
}

// effectiveLimits is for a command that runs beside the agent.
func (f *nodeFlags) effectiveLimits(ctx context.Context, settings config.Agent) kubelet.Effective {
	var answer kubelet.Answer
	if kubelet.IsNeeded(settings) {
		answer = f.askKubelet(ctx)
	}
	return kubelet.Resolve(settings, answer)
}
