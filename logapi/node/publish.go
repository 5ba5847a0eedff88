package node

import (
	"context"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sweepd/sweepd/internal/pause"
	"github.com/sweepd/sweepd/logapi"
)

// republishInterval bounds how long a node is missing after someone has deleted its report.
const republishInterval = 4 * time.Minute

// Annotations tell the log API where the endpoint is, and how to know it.
func (e *Endpoint) Annotations(address net.Addr) map[string]string {
	return map[string]string{
		logapi.AddressAnnotation:     address.String(),
		logapi.FingerprintAnnotation: logapi.Fingerprint(e.options.Certificate.Certificate[0]),
	}
}

// Publish keeps them in the node's report, until ctx ends.
func (e *Endpoint) Publish(ctx context.Context, address net.Addr, annotate func(context.Context, map[string]string) error) {
	var next, backoff time.Duration
	for pause.For(ctx, wait.Jitter(next, 0.5)) {
		err := annotate(ctx, e.Annotations(address))
		if err == nil || ctx.Err() != nil {
			next, backoff = republishInterval, 0
			continue
		}
		// The first failure is usually a conflict with the last agent's last report.
		if backoff > 0 {
			e.options.Log.Warn("could not tell the log API where this agent serves", "err", err)
		}
		backoff = min(2*backoff+200*time.Millisecond, time.Minute)
		next = backoff
	}
}
