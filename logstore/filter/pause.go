package filter

import (
	"io"
	"unicode/utf8"
)

// stepsPerPause is a few milliseconds of matching. A step is one instruction of a pattern on one byte.
const stepsPerPause = 256 << 10

// bytesPerStep is how far a search for a plain text gets in the time of a step, at the least.
const bytesPerStep = 8

// matchRegexp runs the pattern's expression, with pauses. One costly pattern takes seconds on one long line.
func (m *Matcher) matchRegexp(p *pattern, line []byte) bool {
	if m.Pause == nil {
		return p.regexp.Match(line)
	}
	if steps := p.instructions * len(line); steps <= stepsPerPause {
		return m.spend(steps) && p.regexp.Match(line)
	}
	return p.regexp.MatchReader(&pausingReader{matcher: m, rest: line, stepsPerRune: p.instructions})
}

// spend counts steps, and pauses if they are enough. It reports whether matching may go on.
func (m *Matcher) spend(steps int) bool {
	if m.steps += steps; m.steps >= stepsPerPause && m.Pause != nil && !m.stopped {
		m.steps = 0
		m.stopped = !m.Pause()
	}
	return !m.stopped
}

// pausingReader is the only way to interrupt a regexp in the middle of a text.
type pausingReader struct {
	matcher      *Matcher
	rest         []byte
	stepsPerRune int
}

func (r *pausingReader) ReadRune() (rune, int, error) {
	if len(r.rest) == 0 || !r.matcher.spend(r.stepsPerRune) {
		return 0, 0, io.EOF
	}
	char, size := utf8.DecodeRune(r.rest)
	r.rest = r.rest[size:]
	return char, size, nil
}
