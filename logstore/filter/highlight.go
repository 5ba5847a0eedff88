package filter

import (
	"cmp"
	"slices"
)

// maxHighlights is how often one term is marked in one line.
const maxHighlights = 1000

// Span is a range of a line's bytes.
type Span struct{ From, To int }

// Highlights returns the places in a line without terminal codes that the query or a pattern asks for. They are in order, and apart.
func (m *Matcher) Highlights(shown []byte) []Span {
	var spans []Span
	m.line.reset(shown)
	if m.query != nil {
		for _, p := range m.query.phrases() {
			spans = p.appendSpans(spans, m)
		}
	}
	for _, p := range m.include {
		for _, found := range p.regexp.FindAllIndex(shown, maxHighlights) {
			spans = append(spans, Span{From: found[0], To: found[1]})
		}
	}
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.From, b.From) })
	var joined []Span
	for _, span := range spans {
		if last := len(joined) - 1; last >= 0 && span.From <= joined[last].To {
			joined[last].To = max(joined[last].To, span.To)
		} else if span.From < span.To {
			joined = append(joined, span)
		}
	}
	return joined
}

func (p phrase) appendSpans(spans []Span, m *Matcher) []Span {
	from := 0
	for range maxHighlights {
		at := p.find(m, m.line.foldedText(), from)
		if at < 0 || len(p.folded) == 0 {
			break
		}
		from = at + len(p.folded)
		spans = append(spans, Span{From: at, To: from})
	}
	return spans
}
