// Package filter chooses log lines by time, text, fields and level.
package filter

import (
	"errors"
	"fmt"
	"time"
)

// Slack covers a file's time being coarser than its records', and stdout and stderr overtaking each other.
const Slack = time.Second

// MaxContext is the most lines that can be asked for on one side of a match.
const MaxContext = 1000

// Filter is plain data, so that it can be sent to a node, and an index can rule out segments by it.
type Filter struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Query is in the language of `kubectl sweepd search`.
	Query string `json:"query,omitempty"`
	// Include and Exclude are regular expressions.
	Include []string `json:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
	// Tail counts the lines that pass the rest. It is negative for all.
	Tail int `json:"tail"`
	// Before and After ask for that many lines around each match, within the window.
	Before int `json:"before,omitempty"`
	After  int `json:"after,omitempty"`
	// CountStep, unless zero, asks for a Count for each such step, in place of the lines.
	CountStep time.Duration `json:"countStep,omitempty"`
}

// Check refuses what is wrong or too costly.
func (f Filter) Check() error {
	switch {
	case min(f.Before, f.After) < 0 || max(f.Before, f.After) > MaxContext:
		return fmt.Errorf("the lines before and after a match must be from 0 to %d", MaxContext)
	case f.CountStep < 0:
		return errors.New("the step of a count must not be negative")
	case f.CountStep > 0 && f.Before+f.After > 0:
		return errors.New("a count has no lines before or after a match")
	}
	_, err := f.Matcher()
	return err
}

// HasPatterns reports whether a line's text matters.
func (f Filter) HasPatterns() bool { return len(f.Query)+len(f.Include)+len(f.Exclude) > 0 }

// HasContext reports whether matches come with their neighbours.
func (f Filter) HasContext() bool { return f.Before+f.After > 0 && f.HasPatterns() }

// Contains reports whether a line of that time is in the window.
func (f Filter) Contains(at time.Time) bool {
	return !at.Before(f.Since) && (f.Until.IsZero() || !at.After(f.Until))
}

// Overlaps reports whether lines from first to last may be in the window.
func (f Filter) Overlaps(first, last time.Time) bool {
	return !last.Add(Slack).Before(f.Since) && !f.EndsBefore(first)
}

// EndsBefore reports whether all lines from that time on are past the window.
func (f Filter) EndsBefore(first time.Time) bool {
	return !f.Until.IsZero() && first.Add(-Slack).After(f.Until)
}
