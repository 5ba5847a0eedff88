// Package logdir owns the layout of the pod log directory, and every change
// that sweepd makes to a file in it:
//
//	NAMESPACE_POD_UID/CONTAINER/N.log                          the live file of run N
//	NAMESPACE_POD_UID/CONTAINER/N.log.YYYYMMDD-HHMMSS[.gz]     rotated by the kubelet, in the host's zone
//	NAMESPACE_POD_UID/CONTAINER/N.log.YYYYMMDD-HHMMNN[.gz]     rotated by sweepd, in UTC-12, with NN from 60 to 99
//	NAMESPACE_POD_UID/CONTAINER/N.log.YYYYMMDD-HHMMSS_NNN[.gz] the same, in version 1 of the names
//	NAMESPACE_POD_UID/CONTAINER/.N.log.YYYYMMDD-HHMMNN         staged: its rotation is in progress
//
// Only regular files with these names are logs, so a catch-up file, 0N.log, is none. No operation follows a link out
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
	minuteLayout = "20060102-1504"
	gzipSuffix   = ".gz"
	// OpenTelemetry's container operator accepts only the kubelet's form of name. A serial number in the place of
	// the seconds keeps that form, and the kubelet, whose rename would replace a file, never makes one this high.
	firstSerial, lastSerial = 60, 99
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
	live   string
	minute time.Time
	// serial is the two digits after the minute.
	serial int
	// foreign is true if the kubelet made it.
	foreign bool
	gzip    bool
	staged  bool
}

// LastName returns a rotated name that sorts after all of a run's other files.
func LastName(live string) string { return live + lastStamp }

func parseRotated(name string) (rotatedName, bool) {
	stem, gzip := strings.CutSuffix(name, gzipSuffix)
	stem, staged := strings.CutPrefix(stem, stagedPrefix)
	dot := strings.LastIndexByte(stem, '.')
	stamp, suffix, hasSuffix := strings.Cut(stem[dot+1:], "_")
	if dot <= 0 || len(stamp) != len(minuteLayout)+2 || hasSuffix && !isNumber(suffix, 3) {
		return rotatedName{}, false
	}
	minute, minuteErr := time.Parse(minuteLayout, stamp[:len(minuteLayout)])
	serial, serialErr := strconv.ParseUint(stamp[len(minuteLayout):], 10, 8)
	foreign := !hasSuffix && serial < firstSerial
	if minuteErr != nil || serialErr != nil || staged && (gzip || foreign) {
		return rotatedName{}, false
	}
	return rotatedName{live: stem[:dot], minute: minute, serial: int(serial), foreign: foreign, gzip: gzip, staged: staged}, true
}

func isNumber(text string, digits int) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil && len(text) == digits
}

// nextName returns a name for the next rotated file. The kubelet prunes by name, so the name must sort after
// all that are there, even if the clock has stepped back, and before any that the kubelet will make. The host's
// zone cannot be known from a container, so the time is the last minute of the earliest zone.
func nextName(live string, names []string, now time.Time) string {
	minute, serial := now.UTC().Add(earliestZone-time.Minute).Truncate(time.Minute), firstSerial
	for _, name := range names {
		last, ok := parseRotated(name)
		if !ok || last.live != live || name == LastName(live) {
			continue
		}
		if last.minute.After(minute) || last.minute.Equal(minute) && last.serial >= serial {
			minute, serial = last.minute, max(last.serial+1, firstSerial)
		}
	}
	if serial > lastSerial {
		minute, serial = minute.Add(time.Minute), firstSerial
	}
	return fmt.Sprintf("%s.%s%d", live, minute.Format(minuteLayout), serial)
}
