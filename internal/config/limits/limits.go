// Package limits owns the answer to which limits apply to a container: the
// node's, as far as its pod's annotations may change them.
package limits

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sweepd/sweepd/internal/config/units"
)

const (
	keyPrefix = "sweepd.io/log-"
	sizeKey   = keyPrefix + "max-size"
	filesKey  = keyPrefix + "max-files"
	ageKey    = keyPrefix + "max-age"
	totalKey  = keyPrefix + "max-total-size"
	// maxValueLength keeps an annotation, which may have 256 KiB, out of the parsers, the log and the Events.
	maxValueLength = 64

	// The floors keep a pod from making the node rotate without pause.
	minSize  = 256 * units.Ki
	minFiles = 2
	minAge   = units.Duration(time.Second)
	minTotal = liveShare * minSize

	// liveShare is how many live files fit in MaxTotalSize at least. The rest is for compressed history.
	liveShare = 4
)

// Limits bound the logs of one run of a container.
type Limits struct {
	MaxSize  int64
	MaxFiles int
	// MaxAge is zero for no limit.
	MaxAge time.Duration
	// MaxTotalSize, if set, takes the place of MaxFiles as the bound on history.
	MaxTotalSize int64
}

// Total returns the most that the run's files may take on disk.
func (l Limits) Total() int64 {
	if l.MaxTotalSize > 0 {
		return l.MaxTotalSize
	}
	return product(l.MaxSize, l.MaxFiles)
}

// product leaves room for sums with the result.
func product(size int64, files int) int64 {
	const most = 1 << 60
	if files > 0 && size > most/int64(files) {
		return most
	}
	return size * int64(files)
}

// Annotations returns those of a pod's annotations that For reads.
func Annotations(all map[string]string) map[string]string {
	var ours map[string]string
	for key, value := range all {
		if !strings.HasPrefix(key, keyPrefix) {
			continue
		}
		if ours == nil {
			ours = map[string]string{}
		}
		ours[key] = strings.Clone(value[:min(len(value), maxValueLength+1)])
	}
	return ours
}

// Policy is what the administrator allows.
type Policy struct {
	Node Limits
	// A ceiling below the node's limit lets a pod only lower that limit.
	SizeCeiling  int64
	FilesCeiling int
}

// For returns a container's limits, and a complaint about each annotation that did not apply as written.
func (p Policy) For(annotations map[string]string, container string) (Limits, []error) {
	size, sizeErr := bounded[units.Size]{
		key: sizeKey, parse: units.ParseSize, node: units.Size(p.Node.MaxSize),
		floor: minSize, ceiling: units.Size(max(p.SizeCeiling, p.Node.MaxSize)),
	}.resolve(annotations, container)
	files, filesErr := bounded[int]{
		key: filesKey, parse: parseCount, node: p.Node.MaxFiles,
		floor: minFiles, ceiling: max(p.FilesCeiling, p.Node.MaxFiles),
	}.resolve(annotations, container)
	age, ageErr := bounded[units.Duration]{
		key: ageKey, parse: units.ParseDuration, node: units.Duration(p.Node.MaxAge),
		floor: minAge, ceiling: units.Duration(p.Node.MaxAge),
	}.resolve(annotations, container)

	// A pod may spend on history what it could take as plain files. A node's total binds it, unless a ceiling allows more.
	mostPlain := product(max(p.SizeCeiling, p.Node.MaxSize), max(p.FilesCeiling, p.Node.MaxFiles))
	if !p.Node.IsKnown() {
		mostPlain = min(mostPlain, int64(backstopTotal))
	}
	if p.Node.MaxTotalSize > 0 && p.SizeCeiling <= p.Node.MaxSize && p.FilesCeiling <= p.Node.MaxFiles {
		mostPlain = 0
	}
	total, totalErr := bounded[units.Size]{
		key: totalKey, parse: units.ParseSize, node: units.Size(p.Node.MaxTotalSize),
		floor: minTotal, ceiling: units.Size(max(mostPlain, p.Node.MaxTotalSize)),
	}.resolve(annotations, container)
	if total > 0 {
		size = min(size, max(total/liveShare, 1))
	}

	files = p.backstop(size, files)

	var complaints []error
	for _, err := range []error{sizeErr, filesErr, ageErr, totalErr} {
		if err != nil {
			complaints = append(complaints, err)
		}
	}
	if key := misspelt(annotations); key != "" {
		complaints = append(complaints, fmt.Errorf("%s is not known: use %s, %s, %s, %s or %s, with .CONTAINER appended for one container",
			key, sizeKey, filesKey, totalKey, ageKey, holdKey))
	}
	return Limits{MaxSize: int64(size), MaxFiles: files, MaxAge: age.Std(), MaxTotalSize: int64(total)}, complaints
}

// misspelt returns the first key that looks like a limit and is none, or "".
func misspelt(annotations map[string]string) string {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		name, isOurs := strings.CutPrefix(key, keyPrefix)
		if name, _, _ = strings.Cut(name, "."); isOurs && !slices.Contains([]string{sizeKey, filesKey, ageKey, totalKey, holdKey}, keyPrefix+name) {
			return key
		}
	}
	return ""
}

// lookUp prefers the annotation for the container to that for the whole pod.
func lookUp(annotations map[string]string, podKey, container string) (key, text string, set bool) {
	key = podKey + "." + container
	if _, own := annotations[key]; !own {
		key = podKey
	}
	text, set = annotations[key]
	return key, text, set
}

// bounded is one limit. A ceiling of zero is none.
type bounded[T units.Size | units.Duration | int] struct {
	key                  string
	parse                func(string) (T, error)
	node, floor, ceiling T
}

func (b bounded[T]) resolve(annotations map[string]string, container string) (T, error) {
	key, text, set := lookUp(annotations, b.key, container)
	if !set {
		return b.node, nil
	}
	if len(text) > maxValueLength {
		return b.node, fmt.Errorf("%s: the value is longer than %d characters; the node's limit applies", key, maxValueLength)
	}
	value, err := b.parse(text)
	switch {
	case err != nil:
		return b.node, fmt.Errorf("%s: %w; the node's limit applies", key, err)
	case value == b.node:
	case value == 0:
		return b.node, fmt.Errorf("%s: a pod cannot turn a limit off; the node's %v applies", key, b.node)
	case b.ceiling > 0 && value > b.ceiling:
		return b.ceiling, fmt.Errorf("%s: %s is above this node's ceiling, so %v applies", key, text, b.ceiling)
	case value < b.floor && (b.node == 0 || value < b.node):
		floor := b.floor
		if b.node > 0 {
			floor = min(floor, b.node)
		}
		return floor, fmt.Errorf("%s: %s is below the lowest allowed, so %v applies", key, text, floor)
	}
	return value, nil
}

func parseCount(text string) (int, error) {
	count, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%q is not a number of files", text)
	}
	return int(count), nil
}
