package record

import (
	"bytes"
	"slices"
	"strings"
)

// Level is how grave a line says that it is.
type Level uint8

// The levels, in their order. They can index an array of length Levels.
const (
	NoLevel Level = iota
	Trace
	Debug
	Info
	Warn
	Error
	Fatal
	Levels
)

// String returns the name in lower case, which for NoLevel is empty.
func (l Level) String() string {
	return [Levels]string{"", "trace", "debug", "info", "warn", "error", "fatal"}[l]
}

// levelFields are the names of the field that has the level.
var levelFields = []string{"level", "severity", "lvl", "levelname", "log.level", "loglevel", "log_level", "severity_text"}

// ParseLevel reads a level's name in any letter case, or one of pino's numbers.
func ParseLevel(name []byte) Level {
	// slog writes the levels between its own as WARN+2 or DEBUG-4.
	if at := bytes.IndexAny(name, "+-"); at > 0 {
		name = name[:at]
	}
	if len(name) == 2 && name[0] >= '1' && name[0] <= '6' && isDigit(name[1]) {
		return Trace + Level(name[0]-'1')
	}
	return levelNamed(name)
}

func levelNamed(name []byte) Level {
	var lower [len("informational")]byte
	if len(name) > len(lower) {
		return NoLevel
	}
	for i, c := range name {
		lower[i] = c | 0x20
	}
	switch string(lower[:len(name)]) {
	case "trace", "trac", "trc", "finest", "finer":
		return Trace
	case "debug", "debu", "dbug", "dbg":
		return Debug
	case "info", "inf", "information", "informational", "notice":
		return Info
	case "warn", "warning", "wrn":
		return Warn
	case "error", "erro", "eror", "err", "severe", "dpanic":
		return Error
	case "fatal", "fata", "ftl", "panic", "pani", "critical", "crit", "alert", "emerg", "emergency":
		return Fatal
	}
	return NoLevel
}

// LevelOf returns the level of a line.
func LevelOf(line []byte) Level { return new(FieldReader).Level(Shown(line)) }

// Level returns the level of a line without terminal codes.
func (r *FieldReader) Level(shown []byte) Level {
	level := klogLevel(shown)
	if level == NoLevel {
		level = levelNearStart(shown)
	}
	if level != NoLevel {
		return level
	}
	r.Each(shown, func(name, value []byte) bool {
		if slices.ContainsFunc(levelFields, func(field string) bool { return IsNamed(name, field) }) {
			level = ParseLevel(value)
		}
		return level == NoLevel
	})
	return level
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

// klogLevel reads a start such as E0102 15:04:05.
func klogLevel(line []byte) Level {
	if len(line) < len("E0102 15:") || line[5] != ' ' || line[8] != ':' || !isDigit(line[1]) || !isDigit(line[4]) {
		return NoLevel
	}
	if at := strings.IndexByte("IWEF", line[0]); at >= 0 {
		return Info + Level(at)
	}
	return NoLevel
}

// levelNearStart finds a level's name after a time, a thread or a logger's name, and before any quote or field.
func levelNearStart(line []byte) Level {
	const maxBytes, maxWords = 200, 8
	words := 0
	for at := 0; at < min(len(line), maxBytes) && words < maxWords; at++ {
		switch c := line[at]; {
		case c == '"' || c == '=':
			return NoLevel
		case isBlank(c) && at > 0 && !isBlank(line[at-1]):
			words++
		case isLetter(c):
			start := at
			for at+1 < len(line) && isLetter(line[at+1]) {
				at++
			}
			if level := levelNamed(line[start : at+1]); level != NoLevel && standsOut(line, start, at+1) {
				return level
			}
		}
	}
	return NoLevel
}

// standsOut tells a level from a word of a sentence or a path: it is in capitals, in brackets, between tabs, or a label.
func standsOut(line []byte, start, end int) bool {
	before, after := byte('\n'), byte('\n')
	if start > 0 {
		before = line[start-1]
	}
	if end < len(line) {
		after = line[end]
	}
	switch inCapitals := line[start] < 'a' && line[end-1] < 'a'; {
	case inCapitals:
		return strings.IndexByte("\n \t[(<|:", before) >= 0 && strings.IndexByte("\n \t[])>|:+-", after) >= 0
	case after == ']':
		return before == '[' || before == ':'
	case after == '\t':
		return before == '\t' || before == '\n'
	}
	return before == '\n' && after == ':'
}
