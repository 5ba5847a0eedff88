package limits

import (
	"fmt"
	"maps"
	"time"

	"github.com/sweepd/sweepd/internal/config/units"
)

const (
	holdKey = keyPrefix + "hold"
	// maxHold bounds a slip, since nobody can end the hold of a deleted pod.
	maxHold = units.Duration(90 * 24 * time.Hour)
	// minShare keeps a tiny ephemeral-storage limit from making the node rotate without pause.
	minShare = 256 << 10
)

// Pod is what a pod's object says about its logs.
type Pod struct {
	// Annotations are those that start with sweepd.io/log-.
	Annotations map[string]string
	// StorageLimit is the ephemeral-storage limit of the whole pod, or zero.
	StorageLimit int64
	// ContainerStorageLimits has each of its containers if it has a limit, with zero for those that have none.
	ContainerStorageLimits map[string]int64
}

// Equal reports whether the two say the same.
func (p Pod) Equal(other Pod) bool {
	return p.StorageLimit == other.StorageLimit && maps.Equal(p.Annotations, other.Annotations) &&
		maps.Equal(p.ContainerStorageLimits, other.ContainerStorageLimits)
}

// LogShare returns what a container's logs may take, so that they stay within that percentage of
// its own ephemeral-storage limit, and all the pod's logs within that of the pod's. Zero is no bound.
func (p Pod) LogShare(container string, percent int) int64 {
	var sum, limited float64
	for _, limit := range p.ContainerStorageLimits {
		if limit > 0 {
			sum, limited = sum+float64(limit), limited+1
		}
	}
	if percent == 0 || limited == 0 {
		return 0
	}
	// A container without a limit still counts toward the pod's, and weighs as much as the average one.
	mean := sum / limited
	weight := mean
	if own := p.ContainerStorageLimits[container]; own > 0 {
		weight = float64(own)
	}
	share := float64(p.StorageLimit) * weight / (mean * float64(len(p.ContainerStorageLimits)))
	return max(int64(min(share, weight)*float64(percent)/100), 1)
}

// Within returns the limits with a total of at most that many bytes.
func (l Limits) Within(bytes int64) Limits {
	if bytes = max(bytes, minShare); bytes < l.Total() {
		l.MaxTotalSize, l.MaxSize = bytes, min(l.MaxSize, bytes/liveShare)
	}
	return l
}

// Hold returns for how long a container's logs are to be held, or zero. A complaint may come with either.
func Hold(annotations map[string]string, container string) (time.Duration, error) {
	key, text, set := lookUp(annotations, holdKey, container)
	if !set {
		return 0, nil
	}
	hold, err := units.ParseTTL(text)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s: %w; nothing is held", key, err)
	case hold > maxHold:
		return maxHold.Std(), fmt.Errorf("%s: %s is above the longest hold, so 90d applies", key, text)
	}
	return hold.Std(), nil
}
