package policy

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/queue"
)

// Shared is what all features of the controller work with.
type Shared struct {
	Client  *apicache.Client
	Deleter *gc.Deleter
	Policy  *Policy
	// Namespace is the controller's own.
	Namespace    string
	Log          *slog.Logger
	QueueMetrics *queue.Metrics
}

// Worker is a queue or a loop.
type Worker interface {
	Run(context.Context)
	Healthy() error
}

// Parts are what one feature runs. A feature that embeds them is a daemon.Service.
type Parts struct {
	Watches apicache.Group
	Workers []Worker
}

// Run works until ctx ends, and returns once every part has stopped.
func (p *Parts) Run(ctx context.Context) error {
	var running sync.WaitGroup
	running.Go(func() { p.Watches.Run(ctx) })
	for _, worker := range p.Workers {
		running.Go(func() { worker.Run(ctx) })
	}
	running.Wait()
	return nil
}

// Healthy returns an error if a worker is stuck.
func (p *Parts) Healthy() (err error) {
	for _, worker := range p.Workers {
		err = errors.Join(err, worker.Healthy())
	}
	return err
}

// Ready returns an error before the first listings, and while the API server is out of reach.
func (p *Parts) Ready() error { return p.Watches.Ready() }
