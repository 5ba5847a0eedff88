package filter

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"

	"github.com/sweepd/sweepd/logstore/index"
	"github.com/sweepd/sweepd/logstore/record"
)

// The work for each byte of a log grows with the compiled size of the patterns, and a node does that work.
const (
	maxLength       = 1024
	maxInstructions = 1000
)

// Matcher is for one goroutine at a time.
type Matcher struct {
	// Pause, if set, is called after every few milliseconds of work. Once it returns false, no line matches.
	Pause   func() bool
	steps   int
	stopped bool

	// query is nil if there is none.
	query condition
	line  subject

	include, exclude []pattern
	// folded is scratch space for a line in lower case.
	folded []byte
	// shown is scratch space for a line without its terminal codes.
	shown []byte
}

type pattern struct {
	regexp       *regexp.Regexp
	instructions int
	// Each match holds one of the literals, unless there are none. Looking for those is many times faster.
	literals []literal
	// isLiteral is set if holding one of them is a match.
	isLiteral bool
}

// Matcher returns a matcher of the lines that match Query and one of Include, if there are any, and none of Exclude.
// It is nil if a line's text does not matter.
func (f Filter) Matcher() (*Matcher, error) {
	if !f.HasPatterns() {
		return nil, nil
	}
	query, err := parseQuery(f.Query)
	if err != nil {
		return nil, err
	}
	var patterns []pattern
	length, instructions := 0, 0
	for _, text := range slices.Concat(f.Include, f.Exclude) {
		if length += len(text); length > maxLength {
			return nil, fmt.Errorf("the patterns are longer than %d characters", maxLength)
		}
		compiled, size, err := compile(text)
		if err != nil {
			return nil, fmt.Errorf("the pattern %q: %w", text, err)
		}
		if instructions += size; instructions > maxInstructions {
			return nil, fmt.Errorf("the pattern %q is too costly: use fewer or smaller repeats such as {100}", text)
		}
		patterns = append(patterns, compiled)
	}
	return &Matcher{query: query, include: patterns[:len(f.Include)], exclude: patterns[len(f.Include):]}, nil
}

func compile(text string) (compiled pattern, instructions int, err error) {
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return pattern{}, 0, err
	}
	if instructions = sizeOf(tree); instructions > maxInstructions {
		return pattern{}, instructions, nil
	}
	compiled.instructions = instructions
	compiled.literals = requiredLiterals(tree)
	compiled.isLiteral = tree.Op == syntax.OpLiteral && len(compiled.literals) == 1 && !compiled.literals[0].folded
	compiled.regexp, err = regexp.Compile(text)
	return compiled, instructions, err
}

// sizeOf estimates the compiled size without compiling, which for large repeats takes megabytes.
func sizeOf(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += sizeOf(sub)
	}
	if tree.Op == syntax.OpRepeat {
		size *= max(tree.Min, tree.Max, 1)
	}
	return size
}

// Match reports whether the line is wanted. It goes by the text that a terminal shows.
func (m *Matcher) Match(line []byte) bool {
	if record.HasTerminalCodes(line) {
		m.shown = record.AppendShown(m.shown[:0], line, false)
		line = m.shown
	}
	m.line.reset(line)
	if m.query != nil && !m.query.matches(m) {
		return false
	}
	wanted := (len(m.include) == 0 || m.matchesOne(m.include, line)) && !m.matchesOne(m.exclude, line)
	return wanted && !m.stopped
}

// Need returns what a word filter must hold for one of its lines to match.
func (m *Matcher) Need() index.Need {
	if m.query == nil {
		return index.Need{}
	}
	return m.query.need()
}

func (m *Matcher) matchesOne(patterns []pattern, line []byte) bool {
	for i := range patterns {
		if p := &patterns[i]; m.mayMatch(p, line) && (p.isLiteral || m.matchRegexp(p, line)) {
			return true
		}
	}
	return false
}

func (m *Matcher) mayMatch(p *pattern, line []byte) bool {
	isFolded := false
	for _, l := range p.literals {
		text := line
		if l.folded {
			if !isFolded && !m.fold(line) {
				return true
			}
			text, isFolded = m.folded, true
		}
		if indexOf(text, l.text) >= 0 {
			return true
		}
	}
	return len(p.literals) == 0
}

// fold puts the line in lower case. It reports false if that is not ASCII, where K also matches the Kelvin sign.
func (m *Matcher) fold(line []byte) bool {
	m.folded = append(m.folded[:0], line...)
	var all byte
	for i, c := range m.folded {
		all |= c
		if c-'A' <= 'Z'-'A' {
			m.folded[i] = c + ('a' - 'A')
		}
	}
	return all < 0x80
}
