package doctor

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
)

// By default the kubelet evicts pods below these shares of free space and of free inodes.
const (
	evictionSpacePercent  = 10
	evictionInodesPercent = 5
)

// fullBelow is too little room to count on for a rotation.
const fullBelow = units.Mi

// disk is the state of the logs' filesystem. inodes is zero if it makes them on demand, as Btrfs does.
type disk struct {
	size, free         units.Size
	inodes, freeInodes uint64
}

func checkSpace(settings config.Agent, answer kubelet.Answer, running int) []Finding {
	var stat unix.Statfs_t
	if err := unix.Statfs(settings.PodLogsDir, &stat); err != nil {
		return []Finding{fault("The logs' filesystem does not tell its free space: "+err.Error(), "Check the mount of podLogsDir")}
	}
	block := units.Size(stat.Frsize)
	state := disk{size: units.Size(stat.Blocks) * block, free: units.Size(stat.Bavail) * block, inodes: stat.Files, freeInodes: stat.Ffree}
	mostLogs := float64(running) * totalOf(settings, kubelet.Resolve(settings, answer))
	findings := []Finding{state.judgeSpace(settings, kubelet.EvictionFloor(settings, answer), mostLogs), state.judgeInodes()}
	if answer.OverstatesEviction(int64(state.size), int64(state.inodes)) && (settings.NodeLogMinFree.Auto || settings.LongestArchiveTTL() > 0) {
		findings = append(findings, warning(
			"The kubelet says that it evicts pods sooner than by default. Its certificate cannot be verified, so logs give way only at the default thresholds",
			"Name the kubelet's file with --kubelet-config-file (in the chart, agent.kubeletConfigFile), or set nodeLogMinFree to a size or a percentage"))
	}
	return findings
}

// judgeSpace takes the bytes that the running containers' logs may grow to.
func (d disk) judgeSpace(settings config.Agent, eviction config.Floor, mostLogs float64) Finding {
	const remedy = "Free some space or enlarge the disk. `sweepd status` shows what the logs take"
	state := fmt.Sprintf("%s of %s are free", d.free.Rounded(), d.size.Rounded())
	minFree := settings.Resolve(config.DefaultLogLimits()).NodeMinFree
	when := ""
	if settings.NodeLogMinFree.Auto {
		minFree, when = eviction.Bytes, " unless removing unused images would free enough"
	}
	floor := units.Size(minFree.Of(int64(d.size)))
	switch {
	case d.free < fullBelow:
		return fault("The disk is full: "+state, remedy)
	case d.free < floor:
		return fault(fmt.Sprintf("%s, less than nodeLogMinFree (%s), so logs are dropped%s", state, floor.Rounded(), when),
			"Free some space, or lower nodeLogMinFree")
	case d.free < d.size/100*evictionSpacePercent:
		return warning(fmt.Sprintf("%s. By default the kubelet evicts pods below %d%%", state, evictionSpacePercent), remedy)
	case floor == 0 && settings.NodeLogMaxSize == 0 && mostLogs > float64(d.free):
		return warning(state+", less than the running containers' limits add up to", "Set nodeLogMaxSize, or nodeLogMinFree to auto")
	}
	return ok(state)
}

func (d disk) judgeInodes() Finding {
	const remedy = "Remove files from the logs' filesystem. `du --inodes -x` shows where they are"
	state := fmt.Sprintf("%d of %d inodes are free", d.freeInodes, d.inodes)
	switch {
	case d.inodes == 0:
		return ok("The filesystem has no fixed number of inodes")
	case d.freeInodes == 0:
		return fault(state+", and each rotation needs one", remedy)
	case d.freeInodes < d.inodes/100*evictionInodesPercent:
		return warning(fmt.Sprintf("%s. By default the kubelet evicts pods below %d%%", state, evictionInodesPercent), remedy)
	}
	return ok(state)
}
