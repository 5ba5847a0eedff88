// Package telemetry is how the rotator's parts report: the log, metrics, notices for a pod's owner, and conditions.
package telemetry

import (
	"context"
	"log/slog"

	"github.com/sweepd/sweepd/cri"
)

// Operation is what can fail.
type Operation string

// The operations. Their values are label values, and the names of their queues.
const (
	List     Operation = "list"
	Rotate   Operation = "rotate"
	Prune    Operation = "prune"
	Compress Operation = "compress"
	Archive  Operation = "archive"
	Budget   Operation = "budget"
	Save     Operation = "save"
	CatchUp  Operation = "catch_up"
)

var failureMessages = map[Operation]string{
	List:     "cannot list the containers; will try again",
	Rotate:   "cannot rotate a log; will try again",
	Prune:    "cannot prune a log; will try again",
	Compress: "cannot compress a log; it stays plain for now",
	Archive:  "cannot keep the archive up to date; will try again",
	Budget:   "cannot enforce the node's log budget; will try again",
	CatchUp:  "cannot hand a collector the lines that it missed; will try again",
	Save:     "cannot copy a flood's start or held logs to the archive; will try again",
}

// Reporter is shared by all parts.
type Reporter struct {
	*Metrics
	Log *slog.Logger
	// Notify tells a pod's owner something. It does not block.
	Notify func(pod cri.Pod, reason Reason, message string)
}

// Fail logs and counts a failure that will be tried again.
func (r Reporter) Fail(operation Operation, err error, attrs ...slog.Attr) {
	r.errors.WithLabelValues(string(operation)).Inc()
	attrs = append(attrs, slog.Any("err", err))
	r.Log.LogAttrs(context.Background(), slog.LevelError, failureMessages[operation], attrs...)
}
