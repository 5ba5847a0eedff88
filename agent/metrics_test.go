package agent

import (
	"io"
	"testing"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/internal/daemon"
	"github.com/sweepd/sweepd/test/manual"
)

func TestTheManualListsEveryMetric(t *testing.T) {
	d := daemon.New(io.Discard)
	newMetrics(d.Registry)
	nodeapi.NewMetrics(d.Registry)
	manual.CheckMetrics(t, "The agent", d.Registry)
}
