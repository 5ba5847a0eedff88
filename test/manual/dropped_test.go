package manual

import (
	"regexp"
	"slices"
	"testing"

	"github.com/sweepd/sweepd/rotator/retention"
)

func TestTheAlertCoversEveryReasonForDroppingLogsEarly(t *testing.T) {
	routine := []retention.Reason{retention.MaxFiles, retention.MaxAge, retention.MaxTotalSize, retention.ArchiveTTL}
	documented := find(t, "`([a-z_]+)`", "docs/metrics.md")
	for leftOut := range find(t, `sweepd_dropped_bytes_total\{reason!~"([^"]+)"`, alertFiles) {
		for _, reason := range retention.Reasons() {
			if isLeftOut := regexp.MustCompile("^(" + leftOut + ")$").MatchString(string(reason)); isLeftOut != slices.Contains(routine, reason) {
				t.Errorf("SweepdLogsDropped leaves %s out: %t", reason, isLeftOut)
			}
			if documented[string(reason)] == "" {
				t.Errorf("docs/metrics.md lacks %s", reason)
			}
		}
	}
}
