// Package gc owns what every collector shares: a verdict with its reason, and
// the one path that each deletion takes, through the dry run, the protections
// and the delete budget to its log line, Event and count.
package gc

import "time"

// Verdict says whether a thing goes now, and why.
type Verdict struct {
	Delete bool
	// Reason is one of a few words in snake_case, fit for a metric's label.
	Reason string
	// Due is when the thing goes, or was to go. It is zero if time alone decides nothing.
	Due time.Time
}

// Keep is the verdict for a thing that stays until its state changes.
func Keep(reason string) Verdict { return Verdict{Reason: reason} }

// Remove is the verdict for a thing that goes now.
func Remove(reason string) Verdict { return Verdict{Delete: true, Reason: reason} }

// RemoveAt is the verdict for a thing that goes at due, and not a moment before.
func RemoveAt(due, now time.Time, reason string) Verdict {
	return Verdict{Delete: !now.Before(due), Reason: reason, Due: due}
}
