// Package searches is a plain reference for searches. It shares no code with them, and knows a line's fields and level from having written it.
package searches

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	vocabulary = []string{"timeout", "Timeouts", "read_timeout", "reset", "RESET", "7f3a-91c2", "7f3a", "c0ffee12", "Ошибка", "ошибками", "连接超时", "超时", "エラー", "42"}
	levelNames = []string{"debug", "info", "warn", "error"}
)

// Plain returns a line without fields, a level or escapes.
func Plain(text string) Line { return Line{Text: text, readings: []string{text}, level: -1} }

// Pick returns one of the choices.
func Pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// Line is a line that a container prints.
type Line struct {
	Text string
	// readings are the texts in which a person would look for words.
	readings []string
	fields   map[string]string
	// level is an index of levelNames, or -1.
	level int
}

// RandomLine returns a line in one of several formats, with that number in it.
func RandomLine(random *rand.Rand, number int) Line {
	// Most words are rare, so that filters have something to rule out.
	word := func() string { return Pick(random, "a", "b", "c", Pick(random, vocabulary...)) }
	message, user, status := word()+Pick(random, " ", " ", ", ", "")+word(), word(), Pick(random, "99", "200", "500", "5e2", "503")
	l := Line{level: random.IntN(len(levelNames)), fields: map[string]string{"user.name": user, "status": status}}
	name := levelNames[l.level]
	switch random.IntN(7) {
	case 0:
		encoded, _ := json.Marshal(message)
		l.Text = fmt.Sprintf(`{"level":%d,"n":%d,"msg":%s,"user":{"name":"%s"},"status":%s}`, 20+10*l.level, number, encoded, user, status)
	case 1:
		const form = `{"severity": "%s", "n": %d, "msg": "x%s%s", "user.name": "%s", "status": "%s"}`
		escaped := func(text string) string { return strings.Trim(strconv.QuoteToASCII(text), `"`) }
		l.Text = fmt.Sprintf(form, name, number, `\n`, escaped(message), escaped(user), status)
		l.readings = []string{fmt.Sprintf(form, name, number, "\n", message, user, status)}
	case 2:
		l.Text = fmt.Sprintf(`n=%d lvl=%s msg="%s" user.name=%s status=%s`, number, name, message, user, status)
	case 3:
		l.Text, l.fields = fmt.Sprintf("%d %s app: %s", number, strings.ToUpper(name), message), nil
	case 4:
		// No node holds this one whole.
		l.Text, l.fields, l.level = fmt.Sprintf("%d %s %s %s", number, word(), strings.Repeat(".", 1500), message), nil, -1
	default:
		l.Text, l.fields, l.level = fmt.Sprintf("%d %s", number, message), nil, -1
	}
	l.readings = append(l.readings, l.Text)
	if characters := []rune(l.Text); l.fields == nil && random.IntN(3) == 0 {
		at := random.IntN(len(characters))
		l.Text = string(characters[:at]) + "\x1b[1;31m" + string(characters[at:]) + "\x1b[0m"
	}
	return l
}

// Query is a query with its meaning.
type Query struct {
	Text    string
	matches func(Line) bool
}

// RandomQuery returns a query of at most that depth.
func RandomQuery(random *rand.Rand, depth int) Query {
	if depth == 0 || random.IntN(3) == 0 {
		return randomTerm(random)
	}
	a, b := RandomQuery(random, depth-1), RandomQuery(random, depth-1)
	return Pick(random,
		Query{"(" + a.Text + " " + b.Text + ")", func(l Line) bool { return a.matches(l) && b.matches(l) }},
		Query{"(" + a.Text + " OR " + b.Text + ")", func(l Line) bool { return a.matches(l) || b.matches(l) }},
		Query{"(" + a.Text + " -" + b.Text + ")", func(l Line) bool { return a.matches(l) && !b.matches(l) }},
	)
}

func randomTerm(random *rand.Rand) Query {
	word, level := Pick(random, vocabulary...), random.IntN(len(levelNames))
	status := func(l Line) float64 {
		value, _ := strconv.ParseFloat(l.fields["status"], 64)
		return value
	}
	return Pick(random,
		Words(word), Words(strings.ToUpper(word)), Words(Pick(random, "a ", "b, ")+word),
		Query{"user.name=" + word, func(l Line) bool { return strings.EqualFold(l.fields["user.name"], word) }},
		Pick(random,
			Query{"user.name!=a", func(l Line) bool { return l.fields["user.name"] != "a" }},
			Query{"status=500", func(l Line) bool { return status(l) == 500 }},
			Query{"status>200", func(l Line) bool { return status(l) > 200 }},
			Query{"level>=" + levelNames[level], func(l Line) bool { return l.level >= level }},
		),
	)
}

// Words returns the query for a phrase.
func Words(words string) Query {
	const letter = `\p{Latin}\p{Cyrillic}0-9_`
	pattern := regexp.QuoteMeta(words)
	if regexp.MustCompile(`^[` + letter + `]`).MatchString(words) {
		pattern = `(^|[^` + letter + `])` + pattern
	}
	if regexp.MustCompile(`[` + letter + `]$`).MatchString(words) {
		pattern += `($|[^` + letter + `])`
	}
	compiled := regexp.MustCompile(`(?i)` + pattern)
	return Query{`"` + words + `"`, func(l Line) bool { return slices.ContainsFunc(l.readings, compiled.MatchString) }}
}

// Grep returns what `grep -B before -A after` prints, with : before a match and - before a neighbour, and the number of matches.
func Grep(lines []Line, query Query, before, after int) (printed string, count int64) {
	var matches []bool
	for _, line := range lines {
		matches = append(matches, query.matches(line))
	}
	last := -1
	for i, line := range lines {
		if !slices.Contains(matches[max(i-after, 0):min(i+before+1, len(lines))], true) {
			continue
		}
		if before+after > 0 && last >= 0 && last < i-1 {
			printed += "--\n"
		}
		mark := "-"
		if last = i; matches[i] {
			mark, count = ":", count+1
		}
		printed += mark + line.Text + "\n"
	}
	return printed, count
}

// Records splits a line into records, at times as the runtime does with a long one. Each is a stream, a tag and a text.
func (l Line) Records(random *rand.Rand) (records []string) {
	stream := Pick(random, "stdout", "stderr")
	for rest := l.Text; rest != ""; {
		size, tag := min(Pick(random, 1000, 1000, 1000, 1+random.IntN(60)), len(rest)), "P"
		if size == len(rest) {
			tag = "F"
		}
		records, rest = append(records, stream+" "+tag+" "+rest[:size]), rest[size:]
	}
	return records
}
