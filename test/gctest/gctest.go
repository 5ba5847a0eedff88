// Package gctest builds what a feature of the controller needs, for tests that run one feature alone.
package gctest

import (
	"log/slog"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/test/program"
)

// Shared returns the shared parts, with no rules, and with leases for ConfigMaps. The policy knows the namespaces that exist now.
func Shared(t *testing.T, api *rest.Config, options gc.Options) policy.Shared {
	cfg := config.DefaultController()
	cfg.Expiry.Resources = []string{"configmaps"}
	return SharedFor(t, cfg, api, options)
}

// SharedFor is Shared with the policy of those settings.
func SharedFor(t *testing.T, cfg config.Controller, api *rest.Config, options gc.Options) policy.Shared {
	log := slog.New(slog.DiscardHandler)
	client, err := apicache.NewClient(api, log, apicache.NewMetrics(nil))
	program.Must(t, err)
	shared := policy.Shared{Client: client, Deleter: gc.NewDeleter(options), Log: log}
	shared.Policy, err = policy.New(cfg, client, shared.Deleter, log)
	program.Must(t, err)
	program.Must(t, shared.Policy.Watches.Load(t.Context()))
	return shared
}
