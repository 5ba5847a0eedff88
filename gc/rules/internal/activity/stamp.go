package activity

import (
	"strings"
	"time"

	"github.com/sweepd/sweepd/gc/apicache"
)

// StampKey is the annotation that carries a count across restarts.
const StampKey = "sweepd.io/idle"

// Stamp says that an object was not used from Since to Checked. It is zero if there is none.
type Stamp struct{ Since, Checked time.Time }

// ParseStamp reads SINCE/CHECKED. What cannot be read is no stamp.
func ParseStamp(text string) Stamp {
	sinceText, checkedText, found := strings.Cut(text, "/")
	if !found {
		return Stamp{}
	}
	since, sinceErr := time.Parse(time.RFC3339, sinceText)
	checked, checkedErr := time.Parse(time.RFC3339, checkedText)
	if sinceErr != nil || checkedErr != nil {
		return Stamp{}
	}
	return Stamp{Since: since, Checked: checked}
}

// Patch returns the merge patch that writes the stamp, or removes a zero one, on that version of an object.
func (s Stamp) Patch(resourceVersion string) []byte {
	var text *string
	if !s.Since.IsZero() {
		text = new(s.Since.UTC().Format(time.RFC3339) + "/" + s.Checked.UTC().Format(time.RFC3339))
	}
	return apicache.AnnotationPatch(resourceVersion, map[string]*string{StampKey: text})
}

// MaxGap is the longest that nobody may have watched without the count starting again.
func MaxGap(ttl time.Duration) time.Duration { return min(max(ttl/10, time.Minute), 24*time.Hour) }

// IdleSince returns from when an object that is not in use is known to have been idle, in whole seconds.
func (u Use) IdleSince(stamp Stamp, created time.Time, ttl time.Duration) time.Time {
	since := u.WatchedSince
	switch {
	case !stamp.Checked.Before(u.WatchedSince.Add(-MaxGap(ttl))):
		since = stamp.Since
	case u.Dated:
		since = u.Last
	}
	for _, later := range []time.Time{u.Last, created} {
		if later.After(since) {
			since = later
		}
	}
	return since.Add(time.Second - 1).Truncate(time.Second)
}
