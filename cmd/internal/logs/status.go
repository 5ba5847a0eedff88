package logs

import (
	"fmt"
	"io"
	"time"

	"github.com/sweepd/sweepd/logapi/merge"
)

const (
	statusInterval = 200 * time.Millisecond
	eraseLine      = "\r\x1b[K"
)

// statusLine shows a search's progress on the terminal's last line.
type statusLine struct {
	to io.Writer
	// dueAt is when it may next be drawn.
	dueAt   time.Time
	isShown bool
}

func (s *statusLine) show(progress merge.Progress) {
	if progress.Done == progress.Total {
		s.clear()
		return
	}
	if time.Now().Before(s.dueAt) {
		return
	}
	text := fmt.Sprintf("searching: %d of %d containers done", progress.Done, progress.Total)
	if !progress.Reached.IsZero() {
		text += ", at " + progress.Reached.UTC().Format(time.RFC3339)
	}
	_, _ = io.WriteString(s.to, eraseLine+text) // The search does not depend on it.
	s.isShown, s.dueAt = true, time.Now().Add(statusInterval)
}

func (s *statusLine) clear() {
	if s.isShown {
		_, _ = io.WriteString(s.to, eraseLine)
		s.isShown = false
	}
}

// above returns a writer that clears the status first.
func (s *statusLine) above(out io.Writer) io.Writer { return aboveStatus{status: s, out: out} }

// notesAbove is above for notes.
func (s *statusLine) notesAbove(note func(string)) func(string) {
	return func(message string) {
		s.clear()
		note(message)
	}
}

type aboveStatus struct {
	status *statusLine
	out    io.Writer
}

func (a aboveStatus) Write(p []byte) (int, error) {
	a.status.clear()
	return a.out.Write(p)
}
