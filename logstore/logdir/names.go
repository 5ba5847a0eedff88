// Package logdir owns the layout of the pod log directory, and every change
// that sweepd makes to a file in it:
//
//	NAMESPACE_POD_UID/CONTAINER/N.log                          the live file of run N
//	NAMESPACE_POD_UID/CONTAINER/N.log.YYYYMMDD-HHMMSS_NNN[.gz] rotated by sweepd, in UTC-12
//	NAMESPACE_POD_UID/CONTAINER/N.log.YYYYMMDD-HHMMSS[.gz]     rotated by the kubelet, in the host's zone
//	NAMESPACE_POD_UID/CONTAINER/.N.log.YYYYMMDD-HHMMSS_NNN     staged: its rotation is in progress
//
// Only regular files with these names are logs. No operation follows a link out
// of the directory or blocks on a FIFO.
package logdir

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/sweepd/sweepd/cri"
)

const (
	stampLayout = "20060102-150405"
	gzipSuffix  = ".gz"
	maxSerial   = 999
	// earliestZone is the offset of the zone that is furthest behind UTC.
	earliestZone = -12 * time.Hour
	// lastStamp sorts after every real rotated file's.
	lastStamp = ".99991231-235959_999"
)

// parsePod reads the name of a pod's directory.
func parsePod(dir string) (cri.Pod, bool) {
	parts := strings.Split(dir, "_")
	if len(parts) != 3 || parts[0] == "" || parts[1] == "" || parts[2] == "" {
		return cri.Pod{}, false
	}
	return cri.Pod{Namespace: parts[0], Name: parts[1], UID: parts[2]}, true
}

// PodDir returns the name of the pod's directory.
func PodDir(p cri.Pod) string { return p.Namespace + "_" + p.Name + "_" + p.UID }

// Container is a container of a pod, with all its runs.
type Container struct {
	Pod  cri.Pod
	Name string
}

// ParseContainer reads the path of a container's directory below the root.
func ParseContainer(dir string) (Container, bool) {
	podDir, name, _ := strings.Cut(dir, "/")
	pod, ok := parsePod(podDir)
	return Container{Pod: pod, Name: name}, ok && name != "" && !strings.Contains(name, "/")
}

// Dir returns the path of the container's directory below the root.
func (c Container) Dir() string { return path.Join(PodDir(c.Pod), c.Name) }

// String returns NAMESPACE/POD/CONTAINER.
func (c Container) String() string { return c.Pod.Namespace + "/" + c.Pod.Name + "/" + c.Name }

// LiveName returns the name of the live file of a run.
func LiveName(attempt int) string { return strconv.Itoa(attempt) + ".log" }

// Attempt is the reverse of LiveName.
func Attempt(live string) (int, bool) {
	attempt, err := strconv.Atoi(strings.TrimSuffix(live, ".log"))
	return attempt, err == nil && attempt >= 0 && LiveName(attempt) == live
}

// rotatedName is a parsed name of a rotated file.
type rotatedName struct {
	live string
	at   time.Time
	// serial is -1 in the kubelet's names.
	serial int
	gzip   bool
	staged bool
}

// LastName returns a rotated name that sorts after all of a run's other files.
func LastName(live string) string { return live + lastStamp }

func parseRotated(name string) (rotatedName, bool) {
	stem, gzip := strings.CutSuffix(name, gzipSuffix)
	stem, staged := strings.CutPrefix(stem, stagedPrefix)
	dot := strings.LastIndexByte(stem, '.')
	stamp, digits, own := strings.Cut(stem[dot+1:], "_")
	if dot <= 0 || len(stamp) != len(stampLayout) || staged && (gzip || !own) {
		return rotatedName{}, false
	}
	at, err := time.Parse(stampLayout, stamp)
	parsed := rotatedName{live: stem[:dot], at: at, serial: -1, gzip: gzip, staged: staged}
	if err != nil || !own {
		return parsed, err == nil
	}
	serial, err := strconv.ParseUint(digits, 10, 16)
	parsed.serial = int(serial)
	return parsed, err == nil && len(digits) == 3
}

// nextName returns a name for the next rotated file. The kubelet prunes by name, so the name must sort after
// all that are there, even if the clock has stepped back, and before any that the kubelet will make. The host's
// zone cannot be known from a container, so the time is that of the earliest zone.
func nextName(live string, names []string, now time.Time) string {
	at, serial := now.UTC().Add(earliestZone).Truncate(time.Second), 0
	for _, name := range names {
		last, ok := parseRotated(name)
		if ok && last.live == live && name != LastName(live) && (last.at.After(at) || last.at.Equal(at) && last.serial >= serial) {
			at, serial = last.at, last.serial+1
		}
	}
	if serial > maxSerial {
		at, serial = at.Add(time.Second), 0
	}
	return fmt.Sprintf("%s.%s_%03d", live, at.Format(stampLayout), serial)
}
