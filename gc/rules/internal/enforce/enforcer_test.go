package enforce

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/gc/rules/internal/brake"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/test/apistub"
	"github.com/sweepd/sweepd/test/program"
)

const testTTL = time.Hour

// start runs a rule with testTTL on ConfigMaps that are due after these times, and named after them.
func start(t *testing.T, horizon time.Duration, dueIn ...time.Duration) (*Enforcer, *apistub.Server) {
	cluster := apistub.Start(t)
	for _, wait := range dueIn {
		cluster.Create(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: %s, creationTimestamp: %q}}",
			wait, time.Now().Add(wait-testTTL).Format(time.RFC3339)))
	}
	set, err := policy.Compile([]config.Rule{{Name: "a", Resource: "configmaps", All: true, TTL: units.Duration(testTTL)}}, nil)
	program.Must(t, err)
	client, err := apicache.NewClient(cluster.Config(), nil, nil)
	program.Must(t, err)
	deleter, log := gc.NewDeleter(gc.Options{}), slog.New(slog.DiscardHandler)
	e := New(Options{
		Resource: "configmaps", Policy: policy.New(policy.Options{Deleter: deleter, Rules: set}), Client: client,
		Brake: brake.New(brake.Options{Rules: set, Log: log}), Deleter: deleter, Log: log, Metrics: NewMetrics(nil),
	})
	e.horizon = horizon
	apistub.Run(t, func(ctx context.Context) error {
		e.Run(ctx)
		return nil
	})
	return e, cluster
}

func TestOnlyAnObjectNearItsTimeHasATimerAndNoneOutlivesIt(t *testing.T) {
	e, cluster := start(t, timerHorizon, 5*time.Minute, 30*time.Minute)
	apistub.AwaitCount(t, "timers", 1, e.reaper.Timers)
	cluster.Delete("ConfigMap", "5m0s")
	apistub.AwaitCount(t, "timers", 0, e.reaper.Timers)
}

func TestAnObjectBeyondTheHorizonStillGoes(t *testing.T) {
	e, _ := start(t, 200*time.Millisecond, 2*time.Second, time.Hour)
	apistub.AwaitCount(t, "objects", 1, func() int {
		if !e.objects.Synced() {
			return -1
		}
		return len(e.objects.Keys())
	})
}
