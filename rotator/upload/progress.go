package upload

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

// progressName is in archive.dir, which outlasts the pods' directories.
const progressName = "bucket-progress-v1.json"

// progress is a stored format. Without it, the agent sends again all that the node has.
type progress struct {
	Destination destination `json:"destination"`
	// CompleteAt is the time up to which all lines were in the bucket.
	CompleteAt time.Time     `json:"completeAt"`
	Runs       []runProgress `json:"runs"`
}

type runProgress struct {
	// Run is the live file's path below podLogsDir, and Held a copy's directory in the archive.
	Run  string `json:"run"`
	Held string `json:"held,omitempty"`
	position
	// Unsent lets the next agent count the lines that only this one's spools still had.
	Unsent sizes `json:"unsent,omitempty"`
}

// destination is where packs go.
type destination struct {
	Endpoint string `json:"endpoint"`
	URL      string `json:"url"`
	Cluster  string `json:"cluster"`
}

func destinationOf(settings config.Bucket) destination {
	return destination{Endpoint: settings.Endpoint, URL: settings.URL, Cluster: settings.Cluster}
}

func (l *loop) progressPath() string { return filepath.Join(l.settings.ArchiveDir, progressName) }

func (l *loop) loadProgress(now time.Time) {
	var saved progress
	content, err := os.ReadFile(l.progressPath())
	if err == nil {
		err = json.Unmarshal(content, &saved)
	}
	if err != nil {
		if logdir.IgnoreGone(err) != nil {
			l.node.Report.Log.Warn("cannot read what is in the bucket already, so sending all the node's logs again", "file", l.progressPath(), "err", err)
		}
		saved = progress{CompleteAt: now}
	}
	l.onSince = saved.CompleteAt
	l.completeAt.Store(&saved.CompleteAt)
	for _, entry := range saved.Runs {
		if id, ok := logdir.ParseRun(entry.Run); ok && entry.At.Offset >= 0 {
			r := l.runOf(runKey{RunID: id, held: entry.Held})
			r.packed, r.sealed, r.sent = entry.position, entry.position, entry.position
			r.unpacked = sum(entry.Unsent)
		}
	}
	if saved.Destination != destinationOf(l.settings.Bucket) {
		l.startOver(now)
	}
}

// startOver sends all that the node has to a new destination. The spools go there too: they may have lines that the node has not.
func (l *loop) startOver(now time.Time) {
	for _, r := range l.runs {
		r.packed, r.sealed, r.sent, r.isPacked = position{}, position{}, position{}, false
		if r.container != nil {
			r.container.SetSentUntil(time.Time{})
		}
	}
	l.onSince, l.unsaved = now, true
}

// noteUnsentIfDue calls noteUnsent once an interval while the sealed batch waits, and returns when that is next due.
func (l *loop) noteUnsentIfDue() time.Time {
	now, interval := time.Now(), l.settings.Bucket.FlushInterval.Std()
	if now.Sub(l.sealed.notedAt) >= interval {
		l.sealed.notedAt = now
		l.noteUnsent()
	}
	return l.sealed.notedAt.Add(interval)
}

// noteUnsent saves the progress if any lines are waiting.
func (l *loop) noteUnsent() {
	for _, r := range l.runs {
		l.unsaved = l.unsaved || len(r.unsent()) > 0
	}
	l.saveProgress()
}

// saveProgress does not sync: after a power cut, lines are at worst sent twice.
func (l *loop) saveProgress() {
	if !l.unsaved {
		return
	}
	saved := progress{Destination: destinationOf(l.settings.Bucket), CompleteAt: *l.completeAt.Load()}
	for key, r := range l.runs {
		if unsent := r.unsent(); r.sent != (position{}) || len(unsent) > 0 {
			saved.Runs = append(saved.Runs, runProgress{Run: key.Path(), Held: key.held, position: r.sent, Unsent: unsent})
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
