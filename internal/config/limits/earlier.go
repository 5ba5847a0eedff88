package limits

import (
	"cmp"
	"math"
)

// OfContainer returns the annotations that set a container's limits, under the keys for the whole pod.
func OfContainer(annotations map[string]string, container string) map[string]string {
	own := map[string]string{}
	for _, key := range []string{sizeKey, filesKey, totalKey, ageKey} {
		if _, text, set := lookUp(annotations, key, container); set {
			own[key] = text
		}
	}
	return own
}

// Keeping returns the limits, raised where they would drop lines that both the earlier limits and the node's keep.
func (l Limits) Keeping(earlier, node Limits) Limits {
	if l.keepsLess(earlier) && l.keepsLess(node) {
		floor := node
		if earlier.keepsLess(node) {
			floor = earlier
		}
		l.MaxSize, l.MaxFiles, l.MaxTotalSize = floor.MaxSize, floor.MaxFiles, floor.MaxTotalSize
	}
	const forever = math.MaxInt64
	if floor := min(cmp.Or(earlier.MaxAge, forever), cmp.Or(node.MaxAge, forever)); l.MaxAge > 0 && l.MaxAge < floor {
		l.MaxAge = floor
		if floor == forever {
			l.MaxAge = 0
		}
	}
	return l
}

// keepsLess reports whether the sizes and the count may drop a line that the other limits keep.
func (l Limits) keepsLess(other Limits) bool {
	hasLessRoom := l.Total()-l.MaxSize < other.Total()-other.MaxSize
	// Where the count bounds the history, smaller files reach it sooner.
	fillsSooner := l.MaxTotalSize == 0 && (l.MaxSize < other.MaxSize || other.MaxTotalSize > 0)
	return l.MaxFiles < other.MaxFiles || hasLessRoom || fillsSooner
}
