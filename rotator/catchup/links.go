package catchup

import (
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/sweepd/sweepd/logstore/logdir"
)

// kubeletLinksDir is fixed in the kubelet, wherever podLogsDir is.
const kubeletLinksDir = "/var/log/containers"

// Links names the links through which some collectors find a catch-up file.
type Links struct {
	PodLogsDir string
	// found is where the kubelet's links were last seen. That of a removed run is gone.
	found atomic.Pointer[string]
}

// Path returns where to link a container's catch-up file, or nothing if the kubelet makes no links.
//
// Collectors parse the name. Fluent Bit skips a prefix that has no digit or small letter, and Filebeat needs the
// real ID at the end. Fluentd takes no prefix, but its tags squeeze two dots into one.
func (l *Links) Path(container logdir.Container, id string, forFluentd bool) string {
	stem := container.Pod.Name + "_" + container.Pod.Namespace + "_" + container.Name + "-" + id
	for _, dir := range []string{kubeletLinksDir, filepath.Join(l.PodLogsDir, "..", "containers")} {
		if _, err := os.Lstat(filepath.Join(dir, stem+".log")); err == nil {
			l.found.Store(&dir)
		}
	}
	dir := l.found.Load()
	switch {
	case dir == nil:
		return ""
	case forFluentd:
		return filepath.Join(*dir, stem+"..log")
	}
	return filepath.Join(*dir, "R-"+stem+".log")
}
