package kubelet

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
)

// Source says where a limit comes from.
type Source string

// The sources of a limit.
const (
	FromSetting Source = "setting"
	FromKubelet Source = "kubelet"
	// FromDefault means that the kubelet's could not be learnt.
	FromDefault Source = "default"
	// Unknown means that the kubelet has not answered yet. There is no limit meanwhile.
	Unknown Source = "unknown"
)

// Effective has the limits in force on this node. One that is Unknown is zero.
type Effective struct {
	MaxSize        int64  `json:"maxSizeBytes"`
	MaxSizeSource  Source `json:"maxSizeSource"`
	MaxFiles       int    `json:"maxFiles"`
	MaxFilesSource Source `json:"maxFilesSource"`
	// Problem says why a limit is FromDefault or Unknown.
	Problem string `json:"problem,omitempty"`
}

// IsNeeded reports whether the settings leave a limit to the kubelet.
func IsNeeded(settings config.Agent) bool {
	return settings.ContainerLogMaxSize == nil || settings.ContainerLogMaxFiles == nil || settings.NodeLogMinFree.Auto
}

// Resolve takes each limit from the settings, else from the kubelet, else from the defaults.
func Resolve(settings config.Agent, answer Answer) Effective {
	defaults := config.DefaultLogLimits()
	size, sizeSource := pick(settings.ContainerLogMaxSize, answer.Limits.MaxSize, defaults.MaxSize, answer.GaveUp)
	files, filesSource := pick(settings.ContainerLogMaxFiles, answer.Limits.MaxFiles, defaults.MaxFiles, answer.GaveUp)
	effective := Effective{MaxSize: int64(size), MaxSizeSource: sizeSource, MaxFiles: files, MaxFilesSource: filesSource}
	if effective.Has(FromDefault) || effective.Has(Unknown) {
		effective.Problem = answer.Problem
	}
	return effective
}

func pick[T units.Size | int](setting *T, kubelet, fallback T, gaveUp bool) (T, Source) {
	switch {
	case setting != nil:
		return *setting, FromSetting
	case kubelet != 0:
		return kubelet, FromKubelet
	case gaveUp:
		return fallback, FromDefault
	}
	return 0, Unknown
}

// Has reports whether either limit has that source.
func (e Effective) Has(source Source) bool {
	return e.MaxSizeSource == source || e.MaxFilesSource == source
}

// String is for people, as in "containerLogMaxSize 50Mi (kubelet), containerLogMaxFiles 5 (setting)".
func (e Effective) String() string {
	describe := func(value string, source Source) string {
		if source == Unknown {
			return string(Unknown)
		}
		return fmt.Sprintf("%s (%s)", value, source)
	}
	text := fmt.Sprintf("containerLogMaxSize %s, containerLogMaxFiles %s",
		describe(units.Size(e.MaxSize).String(), e.MaxSizeSource), describe(fmt.Sprint(e.MaxFiles), e.MaxFilesSource))
	if e.Problem != "" {
		text += ": " + e.Problem
	}
	return text
}

// Metrics show the limits in force.
type Metrics struct {
	limit *prometheus.GaugeVec
}

// NewMetrics registers sweepd_effective_limit.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	return &Metrics{limit: promauto.With(registerer).NewGaugeVec(prometheus.GaugeOpts{
		Name: "sweepd_effective_limit", Help: "The node's containerLogMaxSize in bytes and containerLogMaxFiles, by where each comes from.",
	}, []string{"setting", "source"})}
}

// Set replaces what the metrics show.
func (m *Metrics) Set(e Effective) {
	m.limit.Reset()
	m.limit.WithLabelValues("containerLogMaxSize", string(e.MaxSizeSource)).Set(float64(e.MaxSize))
	m.limit.WithLabelValues("containerLogMaxFiles", string(e.MaxFilesSource)).Set(float64(e.MaxFiles))
}
