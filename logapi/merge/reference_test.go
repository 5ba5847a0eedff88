package merge_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file is a plain reference for searches. It shares no code with them, and knows a line's fields and level from having written it.

var (
	vocabulary = []string{"timeout", "Timeouts", "read_timeout", "reset", "RESET", "7f3a-91c2", "7f3a", "c0ffee12", "Ошибка", "ошибками", "连接超时", "超时", "エラー", "42"}
	levelNames = []string{"debug", "info", "warn", "error"}
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// modelLine is a line that a container prints.
type modelLine struct {
	text string
	// readings are the texts in which a person would look for words.
	readings []string
	fields   map[string]string
	// level is an index of levelNames, or -1.
	level int
}

func randomLine(random *rand.Rand, number int) modelLine {
	// Most words are rare, so that filters have something to rule out.
	word := func() string { return pick(random, "a", "b", "c", pick(random, vocabulary...)) }
	message, user, status := word()+pick(random, " ", " ", ", ", "")+word(), word(), pick(random, "99", "200", "500", "5e2", "503")
	l := modelLine{level: random.IntN(len(levelNames)), fields: map[string]string{"user.name": user, "status": status}}
	name := levelNames[l.level]
	switch random.IntN(7) {
	case 0:
		encoded, _ := json.Marshal(message)
		l.text = fmt.Sprintf(`{"level":%d,"n":%d,"msg":%s,"user":{"name":"%s"},"status":%s}`, 20+10*l.level, number, encoded, user, status)
	case 1:
		const form = `{"severity": "%s", "n": %d, "msg": "x%s%s", "user.name": "%s", "status": "%s"}`
		escaped := func(text string) string { return strings.Trim(strconv.QuoteToASCII(text), `"`) }
		l.text = fmt.Sprintf(form, name, number, `\n`, escaped(message), escaped(user), status)
		l.readings = []string{fmt.Sprintf(form, name, number, "\n", message, user, status)}
	case 2:
		l.text = fmt.Sprintf(`n=%d lvl=%s msg="%s" user.name=%s status=%s`, number, name, message, user, status)
	case 3:
		l.text, l.fields = fmt.Sprintf("%d %s app: %s", number, strings.ToUpper(name), message), nil
	case 4:
		// No node holds this one whole.
		l.text, l.fields, l.level = fmt.Sprintf("%d %s %s %s", number, word(), strings.Repeat(".", 1500), message), nil, -1
	default:
		l.text, l.fields, l.level = fmt.Sprintf("%d %s", number, message), nil, -1
	}
	l.readings = append(l.readings, l.text)
	if characters := []rune(l.text); l.fields == nil && random.IntN(3) == 0 {
		at := random.IntN(len(characters))
		l.text = string(characters[:at]) + "\x1b[1;31m" + string(characters[at:]) + "\x1b[0m"
	}
	return l
}

// modelQuery is a query with its meaning.
type modelQuery struct {
	text    string
	matches func(modelLine) bool
}

func randomQuery(random *rand.Rand, depth int) modelQuery {
	if depth == 0 || random.IntN(3) == 0 {
		return randomTerm(random)
	}
	a, b := randomQuery(random, depth-1), randomQuery(random, depth-1)
	return pick(random,
		modelQuery{"(" + a.text + " " + b.text + ")", func(l modelLine) bool { return a.matches(l) && b.matches(l) }},
		modelQuery{"(" + a.text + " OR " + b.text + ")", func(l modelLine) bool { return a.matches(l) || b.matches(l) }},
		modelQuery{"(" + a.text + " -" + b.text + ")", func(l modelLine) bool { return a.matches(l) && !b.matches(l) }},
	)
}

func randomTerm(random *rand.Rand) modelQuery {
	word, level := pick(random, vocabulary...), random.IntN(len(levelNames))
	status := func(l modelLine) float64 {
		value, _ := strconv.ParseFloat(l.fields["status"], 64)
		return value
	}
	return pick(random,
		wordsQuery(word), wordsQuery(strings.ToUpper(word)), wordsQuery(pick(random, "a ", "b, ")+word),
		modelQuery{"user.name=" + word, func(l modelLine) bool { return strings.EqualFold(l.fields["user.name"], word) }},
		pick(random,
			modelQuery{"user.name!=a", func(l modelLine) bool { return l.fields["user.name"] != "a" }},
			modelQuery{"status=500", func(l modelLine) bool { return status(l) == 500 }},
			modelQuery{"status>200", func(l modelLine) bool { return status(l) > 200 }},
			modelQuery{"level>=" + levelNames[level], func(l modelLine) bool { return l.level >= level }},
		),
	)
}

func wordsQuery(words string) modelQuery {
	const letter = `\p{Latin}\p{Cyrillic}0-9_`
	pattern := regexp.QuoteMeta(words)
	if regexp.MustCompile(`^[` + letter + `]`).MatchString(words) {
		pattern = `(^|[^` + letter + `])` + pattern
	}
	if regexp.MustCompile(`[` + letter + `]$`).MatchString(words) {
		pattern += `($|[^` + letter + `])`
	}
	compiled := regexp.MustCompile(`(?i)` + pattern)
	return modelQuery{`"` + words + `"`, func(l modelLine) bool { return slices.ContainsFunc(l.readings, compiled.MatchString) }}
}

// grep returns what `grep -B before -A after` prints, with : before a match and - before a neighbour, and the number of matches.
func grep(lines []modelLine, query modelQuery, before, after int) (printed string, count int64) {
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
		printed += mark + line.text + "\n"
	}
	return printed, count
}
