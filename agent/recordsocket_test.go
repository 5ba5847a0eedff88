package agent

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/sweepd/sweepd/agent/pods"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/program"
)

func TestACommandGetsTheRecordsOfAnEarlierAgentFromTheIndex(t *testing.T) {
	f, dir := newFixture(t, nil).synced(), t.TempDir()
	for _, job := range []string{"nightly", "weekly"} {
		program.Must(t, podinfo.At(dir).Save(podinfo.Pod{Namespace: "shop", Name: job, UID: "u", Owners: []podinfo.Owner{{Kind: "Job", Name: job}}}))
	}
	clues := podinfo.Clues{Owner: "nightly"}
	if _, known := askForRecords(dir, clues); known {
		t.Error("there is an answer without an agent")
	}

	records := pods.NewRecorder(pods.RecorderOptions{Watch: f.watch, Store: podinfo.At(dir), TTL: time.Hour, Log: slog.Default()})
	f.background(func(ctx context.Context) { serveRecords(ctx, dir, records, slog.Default()) })
	f.background(records.Run)
	program.Eventually(t, time.Minute, func() error {
		keys, known := askForRecords(dir, clues)
		if known && len(keys) == 0 {
			t.Fatal("the pod is ruled out")
		}
		if !slices.Equal(keys, []podinfo.Key{{Namespace: "shop", Name: "nightly", UID: "u"}}) {
			return fmt.Errorf("the agent names %v", keys)
		}
		return nil
	})
}
