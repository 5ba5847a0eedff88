package rules

import (
	"fmt"
	"testing"
	"time"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/test/apistub"
	"github.com/sweepd/sweepd/test/gctest"
)

const testTTL = time.Hour

// start runs a rule with testTTL on ConfigMaps that are due after these times, and named after them.
func start(t *testing.T, horizon time.Duration, dueIn ...time.Duration) (*enforcer, *apistub.Server) {
	cluster := apistub.Start(t)
	for _, wait := range dueIn {
		cluster.Create(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: %s, creationTimestamp: %q}}",
			wait, time.Now().Add(wait-testTTL).Format(time.RFC3339)))
	}
	cfg := config.DefaultController()
	cfg.MaxRuleDeletePercent = 0
	cfg.Rules = []config.Rule{{Name: "a", Resource: "configmaps", All: true, TTL: units.Duration(testTTL)}}
	c := New(cfg, gctest.SharedFor(t, cfg, cluster.Config(), gc.Options{}), NewMetrics(nil))
	c.enforcers["configmaps"].horizon = horizon
	apistub.Run(t, c.Run)
	return c.enforcers["configmaps"], cluster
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
