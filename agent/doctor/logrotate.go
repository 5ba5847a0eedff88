package doctor

import (
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// ruleActiveFor is a little longer than a weekly rule leaves between two runs.
const ruleActiveFor = 8 * 24 * time.Hour

// checkLogrotate looks for the files that a rule leaves, since a pod cannot see the host's /etc/logrotate.d.
func checkLogrotate(logs logdir.Root, containers []logdir.Container, linksDir string, now time.Time) Finding {
	dirs := []string{linksDir}
	for _, container := range containers {
		dirs = append(dirs, filepath.Join(logs.Path, container.Dir()))
	}
	var recent, old []string
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // The checks of permissions and links tell of a failure.
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			var stat unix.Stat_t
			if !history.IsLogrotateName(entry.Name()) || unix.Lstat(path, &stat) != nil {
				continue
			}
			// Each run of logrotate renames its files, which sets this time.
			if now.Sub(time.Unix(stat.Ctim.Unix())) < ruleActiveFor {
				recent = append(recent, path)
			} else {
				old = append(old, path)
			}
		}
	}
	switch {
	case len(recent) > 0:
		return fault("A logrotate rule works on the pods' logs, which loses lines. It made "+clip.List(recent),
			"Remove the rule from /etc/logrotate.d on the node, and then move or delete those files")
	case len(old) > 0:
		return warning("An earlier logrotate rule left files that no limit covers: "+clip.List(old), "Delete them when they are no longer needed")
	}
	return ok("No file of logrotate's is among the logs")
}
