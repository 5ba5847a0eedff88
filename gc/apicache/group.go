package apicache

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// Watch is a Cache of any type.
type Watch interface {
	Run(context.Context)
	Load(context.Context) error
	Synced() bool
	Ready() error
}

// Group is several watches that are used as one.
type Group []Watch

// With returns the group with those of more that it lacks.
func (g Group) With(more Group) Group {
	for _, watch := range more {
		if !slices.Contains(g, watch) {
			g = append(g, watch)
		}
	}
	return g
}

// Run watches until ctx ends.
func (g Group) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, watch := range g {
		running.Go(func() { watch.Run(ctx) })
	}
	running.Wait()
}

// Load lists each resource once, in place of Run.
func (g Group) Load(ctx context.Context) error {
	failures := make([]error, len(g))
	var loading sync.WaitGroup
	for i, watch := range g {
		loading.Go(func() { failures[i] = watch.Load(ctx) })
	}
	loading.Wait()
	return errors.Join(failures...)
}

// Synced reports whether every watch is.
func (g Group) Synced() bool {
	return !slices.ContainsFunc(g, func(watch Watch) bool { return !watch.Synced() })
}

// Ready returns an error before the first listings, and while the API server is out of reach.
func (g Group) Ready() (err error) {
	for _, watch := range g {
		err = errors.Join(err, watch.Ready())
	}
	return err
}
