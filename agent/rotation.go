package agent

import (
	"cmp"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
)

// rotationSettings joins the settings with what is known of the kubelet.
func rotationSettings(settings config.Agent, limits rotationLimits) config.Rotation {
	rotation := settings.Resolve(config.LogLimits{MaxSize: units.Size(limits.maxSize), MaxFiles: limits.maxFiles})
	rotation.LimitsUnknown, rotation.KubeletMaxSize = limits.unknown, limits.kubeletMaxSize
	rotation.NodeMinFree, rotation.NodeMinFreeInodes = limits.floor.Bytes, limits.floor.Inodes
	return rotation
}

// rotationLimits are what the rotator needs of the settings and the kubelet's answer.
type rotationLimits struct {
	maxSize  int64
	maxFiles int
	unknown  bool
	// kubeletMaxSize is zero if it is not known.
	kubeletMaxSize int64
	floor          kubelet.Floor
}

// limitsForRotator puts a limit that is never reached in place of one that is unknown.
func limitsForRotator(settings config.Agent, answer kubelet.Answer) rotationLimits {
	const noSizeLimit, noFilesLimit = 1 << 40, 1 << 20
	effective := kubelet.Resolve(settings, answer)
	return rotationLimits{
		maxSize:        cmp.Or(effective.MaxSize, noSizeLimit),
		maxFiles:       cmp.Or(effective.MaxFiles, noFilesLimit),
		unknown:        effective.Has(kubelet.Unknown),
		kubeletMaxSize: int64(answer.Limits.MaxSize),
		floor:          kubelet.FloorOf(settings, answer),
	}
}
