package upload

import (
	"fmt"
	"time"

	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

const noticeInterval = time.Minute

// missedLines are those that a pod's owner has yet to hear of.
type missedLines struct {
	reason telemetry.UnsentReason
	bytes  int64
	// after is the time of the last line before them.
	after       time.Time
	announcedAt time.Time
}

// countMissed notes what the rotations have left, and counts what has gone since the last look. found is false if r.packed's file has.
func (l *loop) countMissed(r *run, f files, pieces []logdir.Piece, found bool) {
	at, gone := r.packed.At, r.unpacked
	for file, size := range l.takeDropped(r) {
		if file > at.File && file > r.missedFile {
			gone[file] = size
		}
	}
	r.unpacked = sizes{}
	for _, piece := range pieces {
		file := piece.Start.UnixNano()
		size, _ := piece.PlainSize() // It is only for counting.
		if file == at.File {
			size -= at.Offset
		}
		r.unpacked[file] = max(size, 0)
		delete(gone, file)
	}
	var lost int64
	for file, size := range gone {
		if size > 0 {
			lost, r.missedFile = lost+size, max(r.missedFile, file)
		}
	}

	// What went while no agent looked has no known size.
	mayHaveLost := !found && at.File != 0 && !r.packed.Whole && !r.packed.Ended
	if r.packed == (position{}) && len(f.dirs) > 0 && f.dirs[0].HasDropped(r.LiveName()) && r.missedFile == 0 {
		r.packed.Gap = true
		mayHaveLost = r.container != nil && r.container.CreatedAt.After(l.onSince) && l.maxAge(r, time.Now()) == 0
	}
	if !found && at.File != 0 {
		r.packed.Whole, r.packed.Gap = true, r.packed.Gap || mayHaveLost
	}
	if (lost > 0 || mayHaveLost) && !r.isHold() && !l.hasAgedOut(r) {
		reason := telemetry.UnsentRemoved
		if f.present {
			reason = telemetry.UnsentDropped
		}
		l.miss(r, reason, lost)
	}
}

// hasAgedOut reports whether the newest rotation that went is past its age limit, so that nobody misses it.
func (l *loop) hasAgedOut(r *run) bool {
	start := time.Unix(0, max(r.missedFile, r.packed.At.File))
	age := l.maxAge(r, start)
	return age > 0 && time.Since(start) > age
}

// miss counts lines that will never be sent. bytes is zero if their size is not known.
func (l *loop) miss(r *run, reason telemetry.UnsentReason, bytes int64) {
	l.node.Report.Unsent(reason, bytes)
	l.unsaved = true // Or else the next agent would count them again.
	if r.missed.reason == "" {
		r.missed.after = r.packed.Last
	}
	r.missed.reason = reason
	r.missed.bytes += bytes
	l.announce(r, time.Now())
}

var unsentCauses = map[telemetry.UnsentReason]string{
	telemetry.UnsentDropped: "a limit dropped them first; raise containerLogMaxTotalSize to ride out a longer outage",
	telemetry.UnsentRemoved: "the log was removed first; the archive would have kept it",
	telemetry.UnsentDamaged: "their file is damaged",
}

func (l *loop) announce(r *run, now time.Time) {
	m := r.missed
	if m.reason == "" || now.Sub(m.announcedAt) < noticeInterval {
		return
	}
	r.missed = missedLines{announcedAt: now}
	amount := "any lines"
	if m.bytes > 0 {
		amount = units.Size(m.bytes).Rounded()
	}
	from := "from its start"
	if !m.after.IsZero() {
		from = "after " + m.after.UTC().Format(time.RFC3339Nano)
	}
	l.node.Report.Log.Warn("lines will never reach the bucket", "container", r.Container.String(), "reason", m.reason, "bytes", m.bytes, "after", m.after)
	l.node.Report.Notify(r.Container.Pod, telemetry.LogsNotUploaded,
		fmt.Sprintf("the bucket lacks %s that container %s wrote %s: %s", amount, r.Container.Name, from, unsentCauses[m.reason]))
}
