package filter

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sweepd/sweepd/logstore/record"
)

// A node's work for each line grows with the query.
const (
	maxQueryLength = 2048
	maxTerms       = 64
	maxDepth       = 16
)

// levelField is the name that compares levels, unless it is quoted.
const levelField = "level"

// fieldStart matches a field's name and the operator after it.
var fieldStart = regexp.MustCompile(`^([\pL_@][\pL\pM\pN_@./-]*)(?:[=<>]|!=)`)

// QueryError says where a query is wrong, and why.
type QueryError struct {
	// Position counts characters, from 1.
	Position int
	Cause    string
}

func (e *QueryError) Error() string {
	return fmt.Sprintf("the query is wrong at character %d: %s", e.Position, e.Cause)
}

// parser reads this grammar:
//
//	any   = all { "OR" all }
//	all   = unary { [ "AND" ] unary }
//	unary = ( "-" | "NOT" ) unary | "(" any ")" | text [ operator text ]
type parser struct {
	query            string
	at, terms, depth int
}

// parseQuery returns nil for a blank query.
func parseQuery(query string) (condition, error) {
	p := &parser{query: query}
	characters := 0
	for at, char := range query {
		if characters++; characters > maxQueryLength {
			return nil, p.errorAt(at, "a query takes at most %d characters", maxQueryLength)
		}
		if _, size := utf8.DecodeRuneInString(query[at:]); char == utf8.RuneError && size == 1 {
			return nil, p.errorAt(at, "this byte is not UTF-8")
		}
	}
	if p.skipSpaces(); p.rest() == "" {
		return nil, nil
	}
	parsed, err := p.parseAny()
	if err == nil && p.rest() != "" {
		return nil, p.errorAt(p.at, "this ) closes nothing; put it in quotes to search for it")
	}
	return parsed, err
}

func (p *parser) errorAt(at int, format string, args ...any) error {
	return &QueryError{Position: utf8.RuneCountInString(p.query[:at]) + 1, Cause: fmt.Sprintf(format, args...)}
}

func (p *parser) rest() string { return p.query[p.at:] }

func (p *parser) skipSpaces() {
	p.at = len(p.query) - len(strings.TrimLeftFunc(p.rest(), unicode.IsSpace))
}

// endsTerm reports whether no term can go on with rest.
func endsTerm(rest string) bool {
	next, _ := utf8.DecodeRuneInString(rest)
	return rest == "" || next == ')' || unicode.IsSpace(next)
}

func (p *parser) atKeyword(keyword string) bool {
	rest, found := strings.CutPrefix(p.rest(), keyword)
	return found && (endsTerm(rest) || rest[0] == '(' || rest[0] == '"')
}

func (p *parser) takeKeyword(keyword string) bool {
	found := p.atKeyword(keyword)
	if found {
		p.at += len(keyword)
	}
	return found
}

func (p *parser) parseAny() (condition, error) {
	var choices anyOf
	for more := true; more; more = p.takeKeyword("OR") {
		choice, err := p.parseAll()
		if err != nil {
			return nil, err
		}
		choices = append(choices, choice)
	}
	if len(choices) == 1 {
		return choices[0], nil
	}
	return choices, nil
}

func (p *parser) parseAll() (condition, error) {
	var parts allOf
	for more := true; more; more = p.takeKeyword("AND") || !endsTerm(p.rest()) && !p.atKeyword("OR") {
		part, err := p.parseUnary()
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
		p.skipSpaces()
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	return parts, nil
}

func (p *parser) parseUnary() (condition, error) {
	p.skipSpaces()
	start, rest := p.at, p.rest()
	switch {
	case endsTerm(rest):
		return nil, p.errorAt(start, "a word, a phrase or a field is missing here")
	case p.atKeyword("OR") || p.atKeyword("AND"):
		return nil, p.errorAt(start, "OR and AND need a term on each side; put the word in quotes to search for it")
	case rest[0] == '(':
		p.at++
		return p.nested(start, p.parseGroup)
	case rest[0] == '-' && !endsTerm(rest[1:]) && rest[1] != '-': // A dash alone, and --flag, are words.
		p.at++
		return p.nested(start, p.parseNot)
	case p.takeKeyword("NOT"):
		return p.nested(start, p.parseNot)
	}
	if p.terms++; p.terms > maxTerms {
		return nil, p.errorAt(start, "a query takes at most %d terms", maxTerms)
	}
	return p.parseTerm()
}

func (p *parser) nested(start int, parse func() (condition, error)) (condition, error) {
	if p.depth == maxDepth {
		return nil, p.errorAt(start, "a query takes at most %d levels of parentheses and nots", maxDepth)
	}
	p.depth++
	defer func() { p.depth-- }()
	return parse()
}

func (p *parser) parseNot() (condition, error) {
	inner, err := p.parseUnary()
	return not{inner}, err
}

func (p *parser) parseGroup() (condition, error) {
	opening := p.at - 1
	inner, err := p.parseAny()
	if err != nil {
		return nil, err
	}
	if p.rest() == "" {
		return nil, p.errorAt(opening, "this ( is never closed")
	}
	p.at++
	return inner, nil
}

func (p *parser) parseTerm() (condition, error) {
	start := p.at
	if field := fieldStart.FindStringSubmatch(p.rest()); field != nil {
		p.at += len(field[1])
		return p.parseField(field[1], strings.EqualFold(field[1], levelField))
	}
	text, isQuoted, err := p.parseText()
	switch {
	case err != nil:
		return nil, err
	case text == "":
		return nil, p.errorAt(start, "the phrase is empty")
	case isQuoted && operatorAt(p.rest()) != "":
		return p.parseField(text, false)
	}
	return newPhrase(text), nil
}

// parseText reads a quoted text, or else up to the next space or the first ) that it has not opened itself.
func (p *parser) parseText() (text string, isQuoted bool, err error) {
	// A chat program turns straight quotes into these.
	for opening, closing := range map[string]string{`"`: `"`, "“": "”"} {
		if strings.HasPrefix(p.rest(), opening) {
			text, err = p.parseQuoted(opening, closing)
			return text, true, err
		}
	}
	start, open := p.at, 0
	for !endsTerm(p.rest()) || open > 0 && strings.HasPrefix(p.rest(), ")") {
		char, size := utf8.DecodeRuneInString(p.rest())
		switch p.at += size; char {
		case '(':
			open++
		case ')':
			open--
		}
	}
	return p.query[start:p.at], false, nil
}

func (p *parser) parseQuoted(opening, closing string) (string, error) {
	start := p.at
	var text strings.Builder
	for p.at += len(opening); p.rest() != ""; p.at++ {
		if strings.HasPrefix(p.rest(), closing) {
			p.at += len(closing)
			return text.String(), nil
		}
		if strings.HasPrefix(p.rest(), `\"`) || strings.HasPrefix(p.rest(), `\\`) {
			p.at++
		}
		text.WriteByte(p.query[p.at])
	}
	return "", p.errorAt(start, "this quote is never closed")
}

// parseField reads from the operator on.
func (p *parser) parseField(name string, isLevel bool) (condition, error) {
	op := operatorAt(p.rest())
	p.at += len(op)
	start := p.at
	value, isQuoted, err := p.parseText()
	if err != nil {
		return nil, err
	}
	if value == "" && !isQuoted {
		return nil, p.errorAt(start, "a value is missing after %s; put the whole term in quotes to search for it as text", op)
	}

	var parsed condition
	bound, isNumber := parseNumber([]byte(value))
	switch level := record.ParseLevel([]byte(value)); {
	case isLevel && level == record.NoLevel:
		return nil, p.errorAt(start, `%.40q is no level: use trace, debug, info, warn, error or fatal, or "level"%sVALUE for a field of that name`, value, op)
	case isLevel:
		parsed = levelIs{op: op, level: level}
	case isNumber && (!isQuoted || op.orders()):
		parsed = newNumberField(name, op, bound)
	case op.orders():
		return nil, p.errorAt(start, "%s needs a number, and %.40q is none", op, value)
	default:
		parsed = textField{name: name, value: newPhrase(value)}
	}
	if op == "!=" {
		return not{parsed}, nil
	}
	return parsed, nil
}

// FieldTerm returns the term that matches the lines whose field has that value.
func FieldTerm(name, value string) string {
	isPlain := func(char rune) bool { return isWordCharacter(char) || strings.ContainsRune("./:@+-", char) }
	quote := func(text string) string { return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"` }

	isNoLevel := strings.EqualFold(name, levelField) && record.ParseLevel([]byte(value)) == record.NoLevel
	if isNoLevel || fieldStart.FindString(name+"=") != name+"=" {
		name = quote(name)
	}
	if value == "" || strings.TrimFunc(value, isPlain) != "" {
		value = quote(value)
	}
	return name + "=" + value
}
