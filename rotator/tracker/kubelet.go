package tracker

import (
	"time"

	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/rotator/retention"
)

// KubeletInterval is how often a kubelet checks logs, by default.
const KubeletInterval = 10 * time.Second

// kubeletModel works out when the kubelet alone would have rotated a log. Its files pass the limit by whatever
// is written between two checks, so for a loud container it keeps far more lines than the limits suggest.
type kubeletModel struct {
	size      int64
	nextCheck time.Time
	// starts has the start of each file that it would keep, the live one last.
	starts []time.Time
}

func (k *kubeletModel) add(growth int64, l limits.Limits, now time.Time) {
	if growth == 0 {
		return
	}
	if k.starts == nil {
		k.starts = []time.Time{now}
		k.nextCheck = now.Add(KubeletInterval)
	}
	if !now.Before(k.nextCheck) {
		if k.size >= l.MaxSize {
			k.size = 0
			k.starts = append(k.starts, k.nextCheck)
			k.starts = k.starts[max(len(k.starts)-l.MaxFiles, 0):]
		}
		missed := now.Sub(k.nextCheck) / KubeletInterval
		k.nextCheck = k.nextCheck.Add((missed + 1) * KubeletInterval)
	}
	k.size += growth
}

func (k *kubeletModel) history(l limits.Limits) retention.KubeletHistory {
	var h retention.KubeletHistory
	for i := 1; i < len(k.starts); i++ {
		h.Loud = h.Loud || k.starts[i].Sub(k.starts[i-1]) <= retention.LoudFill
	}
	if len(k.starts) >= l.MaxFiles {
		// The real kubelet checks at other moments than the model.
		h.Since = k.starts[len(k.starts)-l.MaxFiles].Add(-KubeletInterval)
	}
	return h
}
