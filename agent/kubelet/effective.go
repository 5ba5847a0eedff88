package kubelet

import (
	"fmt"
	"strings"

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
	// Raised means that the kubelet's is not used, since it would keep less and its certificate was not verified.
	Raised Source = "raised"
	// Unknown means that the kubelet's has not been learnt. Nothing is rotated or dropped for it.
	Unknown Source = "unknown"
)

// Effective has the limits in force on this node. One that is Unknown is zero.
type Effective struct {
	MaxSize        int64  `json:"maxSizeBytes"`
	MaxSizeSource  Source `json:"maxSizeSource"`
	MaxFiles       int    `json:"maxFiles"`
	MaxFilesSource Source `json:"maxFilesSource"`
	// Problem says why a limit is Raised or Unknown.
	Problem string `json:"problem,omitempty"`
	// Asking is set while a limit is Unknown and an answer may come at any moment.
	Asking bool `json:"-"`
}

// IsNeeded reports whether the settings leave a limit to the kubelet.
func IsNeeded(settings config.Agent) bool {
	return settings.ContainerLogMaxSize == nil || settings.ContainerLogMaxFiles == nil || settings.NodeLogMinFree.Auto
}

// Resolve takes each limit from the settings, else from the kubelet. It never guesses one.
func Resolve(settings config.Agent, answer Answer) Effective {
	size, sizeSource := pick(settings.ContainerLogMaxSize, answer.Limits.MaxSize)
	files, filesSource := pick(settings.ContainerLogMaxFiles, answer.Limits.MaxFiles)
	e := Effective{MaxSize: int64(size), MaxSizeSource: sizeSource, MaxFiles: files, MaxFilesSource: filesSource}
	if answer.Unverified {
		e.raise(settings, answer.Peak)
	}
	if e.Has(Unknown) {
		e.Problem, e.Asking = answer.Problem, !answer.GaveUp
	}
	return e
}

func pick[T units.Size | int](setting *T, kubelet T) (T, Source) {
	switch {
	case setting != nil:
		return *setting, FromSetting
	case kubelet != 0:
		return kubelet, FromKubelet
	}
	return 0, Unknown
}

// Has reports whether either limit has that source.
func (e Effective) Has(source Source) bool {
	return e.MaxSizeSource == source || e.MaxFilesSource == source
}

// Consequence says what it means that a limit is Unknown.
func (e Effective) Consequence() string {
	if e.MaxSizeSource == Unknown {
		return "sweepd leaves rotation to the kubelet, so files can grow past its limit"
	}
	return "sweepd keeps each container's files until they take 1Gi"
}

// Remedy names the settings to give while a limit is Unknown or Raised.
func (e Effective) Remedy() string {
	var names []string
	if e.MaxSizeSource != FromSetting {
		names = append(names, "containerLogMaxSize")
	}
	if e.MaxFilesSource != FromSetting {
		names = append(names, "containerLogMaxFiles")
	}
	return "Set " + strings.Join(names, " and ") + " to the kubelet's (in the chart, under agent.config), " +
		"or name the kubelet's file with --kubelet-config-file (in the chart, agent.kubeletConfigFile)"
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
