package filter

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sweepd/sweepd/logstore/index"
	"github.com/sweepd/sweepd/logstore/record"
)

// queries has lines that each query matches, and after the empty one lines that it does not.
var queries = map[string][]string{
	`timeout 7f3a-91c2`:  {"TIMEOUT id=7F3A-91c2.", "7f3a-91c2-x: timeout", "", "timeout", "timeouts 7f3a-91c2", "timeout 7f3a-91c2d", "read_timeout 7f3a-91c2"},
	`"connection reset"`: {"Connection reset by peer", "conn\x1b[1mection\x1b[0m reset", "", "reset connection", "connection resets"},
	`“a b”`:              {"a b", "", "b a"},
	`-healthz`:           {"GET /", "", "GET /healthz"},
	`a OR b c`:           {"a", "b c", "", "b", "or"},
	`(a OR b) AND NOT c`: {"a", "b", "", "a c", "d"},
	`-(a b) a or`:        {"a or", "", "a", "a or b"},
	`(f(x)) - --force`:   {"f(x) - --force", "", "f(x) - force"},
	`ошибка CAFÉ`:        {"ОШИБКА: café", "", "ошибками café", "ошибка cafés"},
	`超时`:                 {"连接超时了", "db超时5s", `{"msg":"\u8fde\u63a5\u8d85\u65f6"}`, `GET /\xE8\xB6\x85\xE6\x97\xB6`, "", "超过时间"},
	`エラー redis 오류`:       {"サーバーredisエラーが発生 오류가", "", "エラ redis 오류"},
	`broken`:             {`{"msg":"it is\nbroken"}`, `{"msg":"\u001b[31mbroken"}`, `C:\broken`, "", "unbroken"},
	`"say \"hi\""`:       {`say "hi"`, `{"msg":"say \"hi\""}`, "", "say hi"},

	`user.id=42`:              {`{"user":{"id":42}}`, `{"user.id":"42"}`, `user.id=42.0`, `{"user":[{"id":1},{"id":4.2e1}]}`, "", `{"id":42}`, `{"user":{"id":421}}`, `user.id=042`},
	`id="42"`:                 {`id=42`, "", `id=42.0`},
	`id=1234567890123456789`:  {`{"id":1234567890123456789}`, "", `{"id":1234567890123456788}`},
	`status>=500`:             {`status=500`, `{"Status" : [1,500]}`, `old_status=1 status=5E2`, `{"\u0073tatus":500}`, `{"status":1000}`, `{"status":"503"}`, "", `status=99`, `status=bad`, `status=Inf`, `status 500`},
	`n<-1.5`:                  {`n=-2`, "", `n=-1.5`, `n=0`},
	`path!=/ready`:            {`path=/ready/x`, `no field /ready`, "", `path=/ready`, `{"path":"\/ready"}`},
	`Msg=="a b" "my key"=超时 `: {`{"msg":"A B","my key":"\u8d85\u65f6"}`, "", `{"msg":"a b c","my key":"超时"}`},
	`नाम=राम`:                 {`{"नाम":"राम"}`, "", `{"नाम":"रामू"}`},
	`err=""`:                  {`err= a=1`, `{"err":""}`, "", `err=x`, `a=1`},
	`http://a/b?c=d`:          {"GET http://a/b?c=d", "", "c=d"},

	`level>=warn`:     {`{"level":50}`, `WARNING:root:x`, "", `level=info`, `warn me`},
	`level<info`:      {`level=debug`, "", `no level`},
	`level!=ERROR`:    {`level=info`, `no level`, "", `E0102 15:04:05.1 1 a.go:1] x`},
	`"level"=verbose`: {`level=verbose`, "", `level=debug`},
}

func matcherOf(t *testing.T, query string) *Matcher {
	t.Helper()
	m, err := Filter{Query: query}.Matcher()
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return m
}

// checkFilter fails if the word filter of a line that matches rules it out.
func checkFilter(t *testing.T, m *Matcher, line string) {
	t.Helper()
	words := new(index.Builder).Filter([]byte("2026-01-02T15:04:05Z stdout F " + line + "\n"))
	if !strings.Contains(line, "\n") && m.Match([]byte(line)) && !m.Need().MayBeMet(words.MayHold) {
		t.Errorf("the word filter hides %q", line)
	}
}

func TestWhatAQueryMatches(t *testing.T) {
	for query, lines := range queries {
		m, parting := matcherOf(t, query), slices.Index(lines, "")
		for i, line := range lines {
			if i != parting && m.Match([]byte(line)) != (i < parting) {
				t.Errorf("%s on %q: want %v", query, line, i < parting)
			}
			checkFilter(t, m, line)
		}
	}
}

func TestABadQueryGetsItsPositionAndCause(t *testing.T) {
	for query, want := range map[string]string{
		`超时 "a b`:                     "4: this quote is never closed",
		`a (b OR c`:                   "3: this ( is never closed",
		`a b)`:                        "4: this ) closes nothing",
		`a OR`:                        "5: a word, a phrase or a field is missing",
		`a ()`:                        "4: a word, a phrase or a field is missing",
		`OR a`:                        "1: OR and AND need a term",
		`a ""`:                        "3: the phrase is empty",
		`status>= 5`:                  "9: a value is missing after >=",
		`took>5ms`:                    `6: > needs a number, and "5ms" is none`,
		`level>=loud`:                 `8: "loud" is no level`,
		"ab\xff":                      "3: this byte is not UTF-8",
		strings.Repeat("é", 1<<20):    "2049: a query takes at most 2048 characters",
		strings.Repeat("a ", 65):      "129: a query takes at most 64 terms",
		strings.Repeat("(", 17) + "a": "17: a query takes at most 16 levels",
		strings.Repeat("-(", 8) + "NOT a" + "))))": "17: a query takes at most 16 levels",
	} {
		bad, _ := errors.AsType[*QueryError](Filter{Query: query}.Check())
		if bad == nil || !strings.HasPrefix(fmt.Sprintf("%d: %s", bad.Position, bad.Cause), want) {
			t.Errorf("%.40q: got %v, want %s", query, bad, want)
		}
	}
}

func TestHighlights(t *testing.T) {
	m, _ := Filter{Query: `(ÉTÉ OR "b c") c -x user=ann`, Include: []string{`\d+|y*`}}.Matcher()
	if got := fmt.Sprint(m.Highlights([]byte("été b c x 42 user=Ann annie"))); got != "[{0 5} {6 9} {12 14} {20 23}]" {
		t.Errorf("got %s", got)
	}
}

func TestTheTermForAFieldMatchesItsLine(t *testing.T) {
	line := []byte(`{"a b":"x)","level":"verbose","n":-1.0,"e":"","q":"\"\\","eq":"=1","OR":"OR","-x":"é\n","u":{"@t":"“"}}`)
	for _, field := range record.Fields(line) {
		term := FieldTerm(field.Name, field.Value)
		if m := matcherOf(t, "("+term+")"); !m.Match(line) || m.Match([]byte(`{"other":1}`)) {
			t.Errorf("%+v gives %s", field, term)
		}
	}
}

func TestACostlyQueryPauses(t *testing.T) {
	m, pauses := matcherOf(t, strings.Repeat("a", 1000)), 0
	m.Pause = func() bool { pauses++; return pauses < 3 }
	if m.Match([]byte(strings.Repeat("a", 1<<20)+" "+strings.Repeat("a", 1000))) || pauses != 3 {
		t.Errorf("it went on after %d pauses", pauses)
	}
}

func FuzzQuery(f *testing.F) {
	for query, lines := range queries {
		for _, line := range lines {
			f.Add(query, line)
		}
	}
	f.Fuzz(func(t *testing.T, query, line string) {
		m, err := Filter{Query: query}.Matcher()
		if err != nil {
			bad, _ := errors.AsType[*QueryError](err)
			if bad == nil || bad.Position < 1 || bad.Position > utf8.RuneCountInString(query)+1 {
				t.Fatalf("the error has no place in the query: %v", err)
			}
		}
		if m == nil {
			return
		}
		checkFilter(t, m, line)
		if opposite, err := (Filter{Query: "-(" + query + ")"}).Matcher(); err == nil && !strings.Contains(query, "(") &&
			opposite.Match([]byte(line)) == m.Match([]byte(line)) {
			t.Error("the query and its opposite agree")
		}
		shown, end := record.Shown([]byte(line)), -1
		for _, span := range m.Highlights(shown) {
			if span.From <= end || span.To <= span.From || span.To > len(shown) {
				t.Errorf("the highlight %v is out of place", span)
			}
			end = span.To
		}
	})
}

func TestIndexOfIsBytesIndex(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(most int) (made []byte) {
		for range random.IntN(most) {
			made = append(made, "a`\x00\xe1"[random.IntN(4)])
		}
		return made
	}
	for range 20_000 {
		if line, wanted := text(50), text(6); indexOf(line, wanted) != bytes.Index(line, wanted) {
			t.Fatalf("%q in %q: got %d", wanted, line, indexOf(line, wanted))
		}
	}
}
