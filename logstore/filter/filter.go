// Package filter chooses log lines by time and text.
package filter

import "time"

// Slack covers a file's time being coarser than its records', and stdout and stderr overtaking each other.
const Slack = time.Second

// Filter is plain data, so that it can be sent to a node, and an index can rule out segments by it.
type Filter struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Include and Exclude are regular expressions.
	Include []string `json:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
	// Tail counts the lines that pass the rest. It is negative for all.
	Tail int `json:"tail"`
}

// Check refuses patterns that are wrong or too costly.
func (f Filter) Check() error {
	_, err := f.Matcher()
	return err
}

// HasPatterns reports whether a line's text matters.
func (f Filter) HasPatterns() bool { return len(f.Include)+len(f.Exclude) > 0 }

// Contains reports whether a line of that time is in the window.
func (f Filter) Contains(at time.Time) bool {
	return !at.Before(f.Since) && (f.Until.IsZero() || !at.After(f.Until))
}

// Overlaps reports whether lines from first to last may be in the window.
func (f Filter) Overlaps(first, last time.Time) bool {
	return !last.Add(Slack).Before(f.Since) && (f.Until.IsZero() || !first.Add(-Slack).After(f.Until))
}
