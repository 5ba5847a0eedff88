package controller

import (
	"io"
	"testing"

	"github.com/sweepd/sweepd/internal/daemon"
	"github.com/sweepd/sweepd/test/manual"
)

func TestTheManualListsEveryMetric(t *testing.T) {
	d := daemon.New(io.Discard)
	newMetrics(d.Registry)
	manual.CheckMetrics(t, "The controller", d.Registry)
}
