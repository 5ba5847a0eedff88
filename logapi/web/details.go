package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/record"
)

const (
	maxFields = 200
	// maxFieldText is as much of a name or a value as is shown, and maxTerm the longest that is offered as a filter.
	maxFieldText, maxTerm = 4000, 300
)

// details are an unfolded line.
type details struct {
	Parts      []part  `json:"parts"`
	Node       string  `json:"node"`
	Fields     []field `json:"fields"`
	MoreFields int     `json:"moreFields"`
	// ContextKey is the line's key in a view without a query.
	ContextKey key `json:"contextKey"`
}

type field struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Only and Without are terms of a query.
	Only    string `json:"only,omitempty"`
	Without string `json:"without,omitempty"`
}

// line reads one line again, whole. It applies the query itself, and so learns the line's key both with and without it.
func (s *Server) line(ctx context.Context, values url.Values) (details, error) {
	query, queryErr := parseQuery(values)
	wanted, keyErr := parseKey(cmp.Or(values.Get("key"), "none"))
	if err := cmp.Or(queryErr, keyErr); err != nil {
		return details{}, err
	}
	matcher, _ := query.Filter.Matcher() // parseQuery has checked it.
	query.Filter = filter.Filter{Since: wanted.time(), Until: wanted.time(), Tail: -1}

	var found details
	var said notes
	var matches [record.Streams]int
	take := func(line wholeLine) {
		if matcher != nil && !matcher.Match(line.text) {
			return
		}
		match := line
		match.number = matches[line.stream]
		if matches[line.stream]++; keyOf(match) == wanted {
			found = detailsOf(line, matcher)
		}
	}
	if err := said.absorb(readLines(ctx, s.options.Source, query, take, said.add)); err != nil || found.ContextKey != "" {
		return found, err
	}
	said = append(notes{"this line can no longer be read"}, said...)
	return found, logapi.Errorf(http.StatusNotFound, "%s", clip.Lines(said))
}

func detailsOf(line wholeLine, matcher *filter.Matcher) details {
	all := record.Fields(line.text)
	fields := []field{}
	for _, f := range all[:min(len(all), maxFields)] {
		shown := field{Name: shorten(f.Name), Value: shorten(f.Value)}
		// A text box drops line breaks, so the term would change when the query is next edited.
		if term := filter.FieldTerm(f.Name, f.Value); len(term) <= maxTerm && clip.Line(term) == term {
			shown.Only, shown.Without = term, "-"+term
		}
		fields = append(fields, shown)
	}
	return details{
		Parts: partsOf(line.text, matcher, maxLineParts), Node: line.origin.Node,
		Fields: fields, MoreFields: len(all) - len(fields), ContextKey: keyOf(line),
	}
}

func shorten(text string) string {
	if len(text) > maxFieldText {
		return visible(prefix([]byte(text), maxFieldText)) + "…"
	}
	return visible([]byte(text))
}
