package agent

import (
	"context"
	"sync"
	"time"

	"github.com/sweepd/sweepd/agent/nodeapi"
)

// labelsMaxAge is how long a node may take to notice that it has joined or left a pool.
const labelsMaxAge = time.Minute

// nodeLabels are this Node's, for nodeOverrides.
type nodeLabels struct {
	read func(context.Context) (nodeapi.Node, error)

	mu     sync.Mutex
	labels map[string]string
	// asked is zero until a read has succeeded.
	asked time.Time
}

// get returns the last labels that it has read if the API server does not answer.
func (n *nodeLabels) get() (map[string]string, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.asked) < labelsMaxAge {
		return n.labels, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	switch node, err := n.read(ctx); {
	case err == nil:
		n.labels = node.Metadata.Labels
	case n.asked.IsZero():
		return nil, err
	}
	n.asked = time.Now()
	return n.labels, nil
}
