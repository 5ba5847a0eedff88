package filter

import (
	"github.com/sweepd/sweepd/logstore/index"
	"github.com/sweepd/sweepd/logstore/record"
)

// condition is a query, or a part of one.
type condition interface {
	// matches looks at the matcher's present line.
	matches(*Matcher) bool
	// need returns keys that every matching line has.
	need() index.Need
	// phrases returns the texts to highlight.
	phrases() []phrase
}

// unindexed is part of the conditions that no word of a line shows.
type unindexed struct{}

func (unindexed) need() index.Need  { return index.Need{} }
func (unindexed) phrases() []phrase { return nil }

type allOf []condition

func (a allOf) matches(m *Matcher) bool {
	for _, part := range a {
		if !part.matches(m) {
			return false
		}
	}
	return true
}

func (a allOf) need() (need index.Need) {
	for _, part := range a {
		need = need.And(part.need())
	}
	return need
}

func (a allOf) phrases() (phrases []phrase) {
	for _, part := range a {
		phrases = append(phrases, part.phrases()...)
	}
	return phrases
}

type anyOf []condition

func (a anyOf) matches(m *Matcher) bool {
	for _, choice := range a {
		if choice.matches(m) {
			return true
		}
	}
	return false
}

func (a anyOf) need() index.Need {
	var needs []index.Need
	for _, choice := range a {
		needs = append(needs, choice.need())
	}
	return index.OneOf(needs)
}

func (a anyOf) phrases() []phrase { return allOf(a).phrases() }

type not struct{ inner condition }

func (n not) matches(m *Matcher) bool { return !n.inner.matches(m) }
func (not) need() index.Need          { return index.Need{} }
func (not) phrases() []phrase         { return nil }

// subject is the line that a query is matched with. Each form of it is made when a term first needs it.
type subject struct {
	shown []byte
	// folded is shown in one letter case. unescaped is that with its escapes decoded, and empty if it has none.
	folded, unescaped     []byte
	isFolded, isUnescaped bool
	level                 record.Level
	hasLevel              bool
	fields                record.FieldReader
	scratch               []byte
}

func (s *subject) reset(shown []byte) {
	s.shown, s.isFolded, s.isUnescaped, s.hasLevel = shown, false, false, false
}

func (s *subject) foldedText() []byte {
	if !s.isFolded {
		s.folded, s.isFolded = record.AppendFolded(s.folded[:0], s.shown), true
	}
	return s.folded
}

func (s *subject) unescapedText() []byte {
	if s.isUnescaped {
		return s.unescaped
	}
	s.unescaped, s.isUnescaped = s.unescaped[:0], true
	if record.HasEscapes(s.shown) {
		s.scratch = record.AppendUnescaped(s.scratch[:0], s.shown)
		s.unescaped = record.AppendFolded(s.unescaped, s.scratch)
	}
	return s.unescaped
}
