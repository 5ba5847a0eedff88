package agent

import (
	"cmp"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/internal/config/units"
)

// rotationSettings joins the settings with what is known of the kubelet.
func rotationSettings(settings config.Agent, limits rotationLimits) config.Rotation {
	rotation := settings.Resolve(config.LogLimits{MaxSize: units.Size(limits.maxSize), MaxFiles: limits.maxFiles})
	rotation.LimitsUnknown, rotation.KubeletMaxSize = limits.asking, limits.kubeletMaxSize
	rotation.Eviction = limits.eviction
	return rotation
}

// rotationLimits are what the rotator needs of the settings and the kubelet's answer.
type rotationLimits struct {
	maxSize  int64
	maxFiles int
	// asking is set while a limit may be learnt at any moment. gaveUp is set once one is unlikely to be.
	asking, gaveUp bool
	// kubeletMaxSize is zero if it is not known.
	kubeletMaxSize int64
	eviction       config.Floor
}

// limitsForRotator puts a limit that is never reached in place of one that is unknown.
func limitsForRotator(settings config.Agent, answer kubelet.Answer) rotationLimits {
	effective := kubelet.Resolve(settings, answer)
	return rotationLimits{
		maxSize:        cmp.Or(effective.MaxSize, int64(limits.UnknownSize)),
		maxFiles:       cmp.Or(effective.MaxFiles, limits.UnknownFiles),
		gaveUp:         effective.Has(kubelet.Unknown) && !effective.Asking,
		asking:         effective.Asking,
		kubeletMaxSize: int64(answer.Limits.MaxSize),
		eviction:       kubelet.EvictionFloor(settings, answer),
	}
}
