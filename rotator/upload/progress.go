package upload

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

// progressName is in archive.dir, which outlasts the pods' directories.
const progressName = "bucket-progress-v1.json"

// progress is a stored format. Without it, the agent sends again all that the node has.
type progress struct {
	// CompleteAt is the time up to which all lines were in the bucket.
	CompleteAt time.Time     `json:"completeAt"`
	Runs       []runProgress `json:"runs"`
}

type runProgress struct {
	// Run is the live file's path below podLogsDir, and Held a copy's directory in the archive.
	Run  string `json:"run"`
	Held string `json:"held,omitempty"`
	position
}

func (l *loop) progressPath() string { return filepath.Join(l.settings.ArchiveDir, progressName) }

// loadProgress returns the time up to which all lines are in the bucket.
func (l *loop) loadProgress(now time.Time) time.Time {
	var saved progress
	content, err := os.ReadFile(l.progressPath())
	if err == nil {
		err = json.Unmarshal(content, &saved)
	}
	if err != nil {
		if logdir.IgnoreGone(err) != nil {
			l.node.Report.Log.Warn("cannot read what is in the bucket already, so sending all the node's logs again", "file", l.progressPath(), "err", err)
		}
		l.unsaved = true
		return now
	}
	for _, entry := range saved.Runs {
		if id, ok := logdir.ParseRun(entry.Run); ok && entry.At.Offset >= 0 {
			r := l.runOf(runKey{RunID: id, held: entry.Held})
			r.packed, r.sealed, r.sent = entry.position, entry.position, entry.position
		}
	}
	return saved.CompleteAt
}

// saveProgress does not sync: after a power cut, lines are at worst sent twice.
func (l *loop) saveProgress() {
	if !l.unsaved {
		return
	}
	saved := progress{CompleteAt: *l.completeAt.Load()}
	for key, r := range l.runs {
		if r.sent != (position{}) {
			saved.Runs = append(saved.Runs, runProgress{Run: key.Path(), Held: key.held, position: r.sent})
		}
	}
	if err := writeProgress(l.progressPath(), saved); err != nil {
		l.node.Report.BucketFailed(telemetry.BucketProgress, err)
		return
	}
	l.unsaved = false
}

func writeProgress(path string, saved progress) error {
	content, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
