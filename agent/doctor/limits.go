package doctor

import (
	"fmt"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
)

// checkLimits compares sweepd's limits with the kubelet's.
func checkLimits(settings config.Agent, own kubelet.Effective, answer kubelet.Answer) []Finding {
	theirs := answer.Limits
	setAboveKubelet := own.MaxSizeSource == kubelet.FromSetting && own.MaxSize > int64(theirs.MaxSize)
	switch unknown := "The kubelet's limits are not known: " + answer.Problem + "\n"; {
	case own.MaxSizeSource == kubelet.Unknown:
		return []Finding{fault(unknown+own.Consequence(), own.Remedy())}
	case own.MaxFilesSource == kubelet.Unknown:
		return []Finding{warning(unknown+own.Consequence(), own.Remedy())}
	case theirs.MaxSize == 0:
		return []Finding{warning(unknown+"sweepd has "+own.String(), "Check that neither of sweepd's limits is above the kubelet's")}
	case own.Has(kubelet.Raised) && !setAboveKubelet:
		return []Finding{warning(fmt.Sprintf("The kubelet says %s × %d, and sweepd has %s", theirs.MaxSize, theirs.MaxFiles, own), own.Remedy())}
	}

	var findings []Finding
	size := units.Size(own.MaxSize)
	if size > theirs.MaxSize {
		findings = append(findings, fault(
			fmt.Sprintf("The kubelet rotates first: its containerLogMaxSize is %s, and sweepd's is %s", theirs.MaxSize, size),
			fmt.Sprintf("Unset sweepd's containerLogMaxSize, or raise the kubelet's to %s", size)))
	} else if ceiling := settings.ContainerLogMaxSizeCeiling; ceiling > theirs.MaxSize {
		findings = append(findings, warning(
			fmt.Sprintf("Pods may ask for files of %s, but the kubelet rotates at %s", ceiling, theirs.MaxSize),
			fmt.Sprintf("Lower containerLogMaxSizeCeiling, or raise the kubelet's containerLogMaxSize to %s", ceiling)))
	}
	if files := max(own.MaxFiles, settings.ContainerLogMaxFilesCeiling); files > theirs.MaxFiles {
		findings = append(findings, warning(
			fmt.Sprintf("sweepd keeps up to %d files, but the kubelet prunes to %d whenever it rotates, as it does while the agent is down", files, theirs.MaxFiles),
			fmt.Sprintf("Raise the kubelet's containerLogMaxFiles to %d", files)))
	}
	// A total is filled with compressed files, so a smaller one may well hold more lines.
	if settings.ContainerLogMaxTotalSize == 0 && totalOf(settings, own) < float64(theirs.MaxSize)*float64(theirs.MaxFiles) {
		findings = append(findings, warning(
			fmt.Sprintf("sweepd keeps less of each container than the kubelet's %s × %d, and drops the rest: it has %s", theirs.MaxSize, theirs.MaxFiles, own),
			"Unless that is meant, unset containerLogMaxSize and containerLogMaxFiles, so that they follow the kubelet"))
	}
	return orOK(findings, fmt.Sprintf("The kubelet has %s × %d, and sweepd %s", theirs.MaxSize, theirs.MaxFiles, own))
}

// totalOf returns the bytes that one container may keep, as a float, since the product can overflow.
func totalOf(settings config.Agent, limits kubelet.Effective) float64 {
	if settings.ContainerLogMaxTotalSize > 0 {
		return float64(settings.ContainerLogMaxTotalSize)
	}
	return float64(limits.MaxSize) * float64(limits.MaxFiles)
}
