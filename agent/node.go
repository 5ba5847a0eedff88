package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/agent/doctor"
	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/agent/pods"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc/node"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

const (
	// linksDir is fixed in the kubelet, wherever podLogsDir is. Only links into podLogsDir are ever removed from it.
	linksDir = "/var/log/containers"
	// askTimeout bounds a question whose answer the caller can do without.
	askTimeout = 2 * time.Second
)

// ErrNoAPIServer is why a node without credentials has no API client.
var ErrNoAPIServer = errors.New("there is no kubeconfig or service account")

// Access says how to reach the node's cluster.
type Access struct {
	// Kubeconfig defaults to $KUBECONFIG, else the pod's service account.
	Kubeconfig string
	// NodeName defaults to the host's name.
	NodeName string
	// KubeletAccount is NAMESPACE/NAME of the account whose token is sent to the kubelet.
	KubeletAccount string
	// KubeletFiles, if set, are read in place of asking the kubelet.
	KubeletFiles kubelet.Files
}

// Node is this node as the agent, or a command beside it, reaches it.
type Node struct {
	Name string
	// Source gives the settings, with this node's overrides applied.
	Source config.Source[config.Agent]
	// AccessError is set if the Access itself is wrong. Reading logs still works then.
	AccessError error

	access      Access
	log         *slog.Logger
	credentials *rest.Config
	// api is nil if apiError is set.
	api      *nodeapi.Client
	apiError error
}

// Open builds the program's one API client. It makes no request.
func Open(source config.Source[config.Agent], access Access, log *slog.Logger, registerer prometheus.Registerer) *Node {
	n := &Node{Source: source, access: access, log: log}
	n.Source.NodeLabels = (&nodeLabels{read: n.readNode}).get
	// The kubelet's default. A name that the cluster does not know is reported, and nothing is taken for gone.
	host, _ := os.Hostname()
	n.Name = strings.ToLower(strings.TrimSpace(cmp.Or(access.NodeName, host)))

	metrics := nodeapi.NewMetrics(registerer)
	switch n.credentials, n.AccessError = nodeapi.LoadConfig(access.Kubeconfig); {
	case n.AccessError != nil:
		n.apiError = n.AccessError
	case n.credentials == nil:
		n.apiError = ErrNoAPIServer
	default:
		n.api, n.apiError = nodeapi.New(n.credentials, n.Name, log, metrics)
	}
	return n
}

// APIError returns why the node has no API client, or nil.
func (n *Node) APIError() error { return n.apiError }

func (n *Node) readNode(ctx context.Context) (nodeapi.Node, error) {
	if n.api == nil {
		return nodeapi.Node{}, n.apiError
	}
	return n.api.Node(ctx)
}

func (n *Node) kubeletReader() (kubelet.Reader, error) {
	if n.access.KubeletFiles != (kubelet.Files{}) {
		return n.access.KubeletFiles, nil
	}
	if n.api == nil {
		return nil, fmt.Errorf("the kubelet cannot be found or asked: %w", n.apiError)
	}
	inPod := n.access.Kubeconfig == "" && os.Getenv("KUBECONFIG") == "" && n.Name == os.Getenv("NODE_NAME")
	return kubelet.NewClient(kubelet.Options{API: n.api, ServiceAccount: n.access.KubeletAccount, Credentials: n.credentials, InPod: inPod})
}

// askKubelet asks once, and does not wait long.
func (n *Node) askKubelet(ctx context.Context) kubelet.Answer {
	reader, err := n.kubeletReader()
	if err != nil {
		return kubelet.Unaskable(err)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*askTimeout)
	defer cancel()
	return kubelet.Ask(ctx, reader)
}

// Records returns the pods' records, for a command that runs beside the agent.
func (n *Node) Records(ctx context.Context, settings config.Agent) *pods.Snapshot {
	list := func() (*nodeapi.PodList, error) {
		if n.api == nil {
			return nil, fmt.Errorf("the API server: %w", n.apiError)
		}
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		return n.api.ListPods(ctx, "0")
	}
	find := func(clues podinfo.Clues) ([]podinfo.Key, bool) { return askForRecords(settings.Archive.Dir, clues) }
	return pods.NewSnapshot(podinfo.At(settings.Archive.Dir), list, find)
}

// Examine runs the checks of `sweepd doctor`.
func (n *Node) Examine(ctx context.Context) (doctor.Report, error) {
	settings, rejection, err := n.Source.Salvage()
	if err != nil {
		return doctor.Report{}, err
	}
	runtime, err := cri.New(cri.Options{Endpoint: settings.ContainerRuntimeEndpoint})
	if err != nil {
		return doctor.Report{}, err
	}
	defer runtime.Close()
	examined := doctor.Node{
		Settings: settings, Rejection: rejection, Runtime: runtime,
		Kubelet: n.askKubelet(ctx), API: n.api, LinksDir: linksDir, Now: time.Now(),
	}
	if !errors.Is(n.apiError, ErrNoAPIServer) {
		examined.APIFailure = n.apiError
	}
	report := doctor.Examine(ctx, examined)
	return report, ctx.Err() // After an interrupt, the findings would blame the node for it.
}

// Leftovers says what a pass of the collector would remove and what it would keep, and
// changes nothing. If the API server fails, it logs that and keeps what a pass would.
func (n *Node) Leftovers(ctx context.Context) ([]node.Item, error) {
	settings, err := n.Source.Load()
	if err != nil {
		return nil, err
	}
	runtime, err := cri.New(cri.Options{Endpoint: settings.ContainerRuntimeEndpoint})
	if err != nil {
		return nil, err
	}
	defer runtime.Close()
	state, err := node.NewSurveyor(runtime, settings.PodLogsDir, linksDir).All(ctx)
	if err != nil {
		return nil, err
	}
	var known node.Pods
	if n.api != nil {
		if list, err := n.api.ListPods(ctx, ""); err == nil {
			known = pods.Statuses(list.Items)
		}
	}
	return n.collectionPolicy(settings).Judge(state, known, time.Now()), nil
}

func (n *Node) collectionPolicy(settings config.Agent) node.Policy {
	return node.Policy{MinAge: settings.GC.MinAge.Std(), NodeName: n.Name}
}
