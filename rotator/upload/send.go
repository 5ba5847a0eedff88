package upload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	firstPause   = 500 * time.Millisecond
	longestPause = 15 * time.Second
	// keyLife is how long a retry keeps its key, and so replaces an upload whose answer was lost.
	keyLife = 30 * time.Second
)

// errTooSlow means that the batch has to be packed again in smaller ones.
var errTooSlow = errors.New("the pack is too large for the network")

// sender sends one batch at a time.
type sender struct {
	node    *tracker.Node
	cluster Cluster
	// hurry ends the pause between two attempts.
	hurry chan struct{}

	// client is nil until it is needed, and after a failure. settings are those that it was made for.
	client   *bucket.Client
	settings *tracker.Settings
	identity string
}

// start sends a batch on another goroutine, until that has worked or ctx ends.
func (s *sender) start(ctx context.Context, b *batch) {
	ctx, cancel := context.WithCancel(ctx)
	sent := make(chan error, 1)
	b.sent, b.cancel = sent, cancel
	go func() {
		defer cancel()
		var err error
		for class, p := range b.packs {
			if err = s.send(ctx, class, p); err != nil {
				break
			}
		}
		sent <- err
	}()
}

func (s *sender) send(ctx context.Context, c class, p *pack) error {
	key := bucket.PackKey{Keep: c.keep, Node: s.cluster.Node, ID: fmt.Sprintf("%08x", rand.Uint32()), Until: c.until(p.newest)}
	backoff := wait.Backoff{Duration: firstPause, Factor: 2, Jitter: 0.5, Steps: 10, Cap: longestPause}
	for {
		now := time.Now()
		if !key.Until.IsZero() && now.After(key.Until) {
			return nil
		}
		if now.Sub(key.At) > keyLife {
			key.At = now // The log API takes an hour's listing for complete soon after that hour.
		}
		err := s.put(ctx, key, p)
		if err == nil || ctx.Err() != nil {
			return err
		}
		s.node.Report.BucketFailed(telemetry.BucketPut, err)
		s.disconnect() // The next client reads the CA and asks for credentials anew.
		if isTooSlow(p.writer.Size(), time.Since(now), time.Since(time.Unix(0, p.lines.readAt.Load()))) {
			return errTooSlow
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.hurry:
			backoff = wait.Backoff{Duration: firstPause}
		case <-time.After(min(backoff.Step(), s.node.Settings.Load().Bucket.FlushInterval.Std())):
		}
	}
}

// isTooSlow is false for an upload that stood still. Smaller packs would not help, and the spools may have lines that the node has not.
func isTooSlow(size int64, took, stoodStill time.Duration) bool {
	return size > 2*smallestSpool && took >= bucket.PutTimeout && stoodStill < bucket.PutTimeout/4
}

func (s *sender) put(ctx context.Context, key bucket.PackKey, p *pack) error {
	ctx, cancel := context.WithTimeout(ctx, bucket.PutTimeout)
	defer cancel()
	if settings := s.node.Settings.Load(); s.client == nil || settings != s.settings && settings.HasBucket() {
		s.disconnect()
		if err := s.connect(ctx, settings.Bucket); err != nil {
			return err
		}
		s.settings = settings
	}
	content := p.content()
	if err := s.client.Put(ctx, key.String(), content, content.Size()); err != nil {
		return err
	}
	s.node.Report.Uploaded(content.Size())
	return nil
}

func (s *sender) connect(ctx context.Context, settings config.Bucket) (err error) {
	if settings.Cluster == "" && s.identity == "" {
		if s.identity, err = s.cluster.Identity(ctx); err != nil {
			return fmt.Errorf("the cluster's identity is not known; set bucket.cluster to do without it: %w", err)
		}
	}
	s.client, err = bucket.New(settings, cmp.Or(settings.Cluster, s.identity))
	return err
}

func (s *sender) disconnect() {
	if s.client != nil {
		s.client.Close()
		s.client = nil
	}
}
