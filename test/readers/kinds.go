package readers

import (
	"os"
	"time"
)

// Kind is a log collector, with the settings of its stock chart.
type Kind string

// The real programs.
const (
	// OpenTelemetry is the Collector's file input and its container operator.
	OpenTelemetry Kind = "otel"
	// OpenTelemetryRotated reads the plain rotated files too, by the glob *.log*.
	OpenTelemetryRotated Kind = "otel-rotated"
	// OpenTelemetryGzip reads the compressed ones as well.
	OpenTelemetryGzip Kind = "otel-gzip"
	Rsyslog           Kind = "rsyslog"
	// FluentBit is the program that FLUENT_BIT names.
	FluentBit Kind = "fluent-bit"
	// Kubectl is `kubectl logs -f`, and needs the test cluster. The kubelet reads the file for it.
	Kubectl Kind = "kubectl"
)

// The imitations, which ./imitation runs.
const (
	FluentBitImitation Kind = "fluent-bit-like"
	Filebeat           Kind = "filebeat"
	Vector             Kind = "vector"
	Promtail           Kind = "promtail"
	Fluentd            Kind = "fluentd"
	Datadog            Kind = "datadog"
	VLAgent            Kind = "vlagent"
)

// FluentBitIfBuilt returns the real Fluent Bit if FLUENT_BIT names one, and otherwise its imitation.
func FluentBitIfBuilt() Kind {
	if os.Getenv("FLUENT_BIT") == "" {
		return FluentBitImitation
	}
	return FluentBit
}

// ScanInterval is how often the collector looks for files at paths that it does not know. It is zero for those that
// follow inotify, poll five times a second, or never look.
func (k Kind) ScanInterval() time.Duration {
	switch k {
	case FluentBit, FluentBitImitation, Vector, Fluentd:
		return time.Minute
	case Filebeat, Promtail:
		return 10 * time.Second
	case Datadog:
		return time.Second
	}
	return 0
}

// TakesCatchUpFiles is false for the readers that open only the live file's path, and for one that reads the
// compressed files, which would get those lines twice.
func (k Kind) TakesCatchUpFiles() bool { return k != Kubectl && k != VLAgent && k != OpenTelemetryGzip }

func (k Kind) readsLinks() bool {
	return k == FluentBit || k == FluentBitImitation || k == Filebeat || k == Fluentd || k == Datadog || k == VLAgent
}
