// Package gctest builds what a feature of the controller needs, for tests that run one feature alone.
package gctest

import (
	"log/slog"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/test/program"
)

// Shared returns the shared parts, with no rules and no watch of namespaces.
func Shared(t *testing.T, api *rest.Config, options gc.Options) policy.Shared {
	log := slog.New(slog.DiscardHandler)
	client, err := apicache.NewClient(api, log, apicache.NewMetrics(nil))
	program.Must(t, err)
	deleter := gc.NewDeleter(options)
	return policy.Shared{Client: client, Deleter: deleter, Policy: policy.New(policy.Options{Deleter: deleter, Log: log}), Log: log}
}
