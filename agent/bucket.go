package agent

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/rotator/upload"
)

// cluster gives the uploader what only the API server knows.
func (s *service) cluster() upload.Cluster {
	return upload.Cluster{Node: s.Name, Identity: s.clusterIdentity, Record: func(pod cri.Pod) (podinfo.Pod, bool) {
		if records := s.records.Load(); records != nil {
			record, err := records.Load(podinfo.Key(pod))
			return record, err == nil
		}
		return podinfo.Pod{}, false
	}}
}

func (n *Node) clusterIdentity(ctx context.Context) (string, error) {
	if n.api == nil {
		return "", n.apiError
	}
	return n.api.NamespaceUID(ctx, bucket.IdentityNamespace)
}

// watchRemoval has the lines flushed at each new sign that the node is about to go. SIGTERM may never come.
func (s *service) watchRemoval(ctx context.Context) {
	var known string
	report := func(signs string) {
		if signs != "" && signs != known {
			s.log.Info("flushing to the bucket, since the node may be about to go", "node", signs)
			s.rotator.Load().NodeLeaving()
		}
		known = signs
	}
	backoff := wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 1, Steps: 6, Cap: 30 * time.Second}
	_ = backoff.DelayWithReset(clock.RealClock{}, 2*time.Minute).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		if err := s.api.WatchRemoval(ctx, report); err != nil && ctx.Err() == nil {
			s.log.Warn("cannot watch the Node, so a cordon does not lead to a flush", "err", err)
		}
		return false, nil
	})
}
