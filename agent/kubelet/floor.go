package kubelet

import (
	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/internal/config"
)

// The margin above the kubelet's threshold is a hundredth of the filesystem. On a small one it is
// more, since a flood writes as much between two checks, but never over a tenth.
const (
	leastMarginBytes  = 32 << 20
	leastMarginInodes = 100
)

// EvictionFloor lies just above the kubelet's thresholds. There is none until the kubelet has answered or the agent
// has given up. Its defaults then stand in, unless nodeLogMinFree names a floor.
func EvictionFloor(settings config.Agent, answer Answer) config.Floor {
	if share := settings.NodeLogMinFree; !answer.isLearnt() && (share.Size > 0 || share.Percent > 0) {
		return config.Floor{}
	}
	var logs, images unix.Statfs_t
	if unix.Statfs(settings.PodLogsDir, &logs) != nil {
		return config.Floor{}
	}
	// A container's root is an overlay, which reports the size of the filesystem that has the images.
	sharesImages := unix.Statfs("/", &images) == nil && images.Blocks == logs.Blocks && images.Files == logs.Files
	return autoFloor(answer, int64(logs.Blocks)*logs.Frsize, int64(logs.Files), sharesImages)
}

func autoFloor(answer Answer, bytes, inodes int64, sharesImages bool) config.Floor {
	eviction := answer.Eviction
	if !answer.isLearnt() && answer.GaveUp {
		eviction = defaultEviction()
	}
	if answer.Unverified {
		eviction = eviction.atMostDefault(bytes, inodes)
	}
	if !sharesImages {
		eviction.ImageBytes, eviction.ImageInodes = config.Threshold{}, config.Threshold{}
	}
	floor := config.Floor{
		Bytes:  justAbove(eviction.NodeBytes, eviction.ImageBytes, bytes, leastMarginBytes),
		Inodes: justAbove(eviction.NodeInodes, eviction.ImageInodes, inodes, leastMarginInodes).Of(inodes),
	}
	floor.SharesImages = sharesImages && floor != (config.Floor{})
	return floor
}

// justAbove keeps a percentage a percentage, so that it follows a disk that is enlarged.
func justAbove(node, images config.Threshold, capacity, leastMargin int64) (floor config.Threshold) {
	if capacity == 0 {
		return floor
	}
	margin := min(max(capacity/100, leastMargin), capacity/10)
	if amount := max(node.Amount, images.Amount); amount > 0 {
		floor.Amount = amount + margin
	}
	if percent := max(node.Percent, images.Percent); percent > 0 {
		floor.Percent = percent + 100*float64(margin)/float64(capacity)
	}
	return floor
}
