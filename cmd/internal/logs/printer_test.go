package logs

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/sweepd/sweepd/logapi/merge"
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/record"
)

var web = merge.Origin{Namespace: "shop", Pod: "web", PodUID: "u", Container: "app"}

func printLines(options format, lines ...record.Line) (string, error) {
	var out strings.Builder
	p := newPrinter(&out, nil, options)
	add := p.Container(web)
	for _, line := range lines {
		add(line)
	}
	err := p.close()
	return out.String(), err
}

func TestATerminalGetsColoursAndNoOtherControlCode(t *testing.T) {
	for text, want := range map[string]string{
		"plain\tgrüß 日本":                                    "plain\tgrüß 日本",
		"\x1b[1;31mred":                                     "\x1b[1;31mred\x1b[0m",
		"\x1b]0;title\x07text":                              "text",
		"\x1b[2J\x1b[Hcleared\x1b[K":                        "cleared",
		"\x1b[?25l\x1b[>4;2m\x1b7\x1b=modes\a":              "modes",
		"\x1b[1mbold\x1b(B\x1b[m\x0f":                       "\x1b[1mbold\x1b[m\x1b[0m",
		"\x1b]8;;https://a.example\x1b\\link\x1b]8;;\x1b\\": "link",
		"\r10%\r\x1b[K50%\x1b[1G100%\r":                     "10% 50% 100%",
		"\b\bspin |\b/\b-\bé\bdone":                         "spin done",
		"\x1b]0;never ends":                                 `\x1b]0;never ends`,
		"\x1b\a[2J\x00\x7f":                                 `\x1b[2J\x00\x7f`,
		"from Windows\r":                                    "from Windows",
		"\u009b2J \x9b2J \u202eevil":                        `\u009b2J \x9b2J \u202eevil`,
	} {
		line := record.Line{Text: []byte(text)}
		if got, _ := printLines(format{Terminal: true}, line); got != want+"\n" {
			t.Errorf("%q: got %q", text, got)
		}
		if got, _ := printLines(format{}, line); got != text+"\n" {
			t.Errorf("%q: a pipe gets %q", text, got)
		}
		got, _ := printLines(format{Terminal: true, JSON: true}, line)
		var decoded lineJSON
		if err := json.Unmarshal([]byte(got), &decoded); err != nil || decoded.Message != strings.ToValidUTF8(text, "\ufffd") || strings.ContainsFunc(strings.TrimSpace(got), unicode.IsControl) {
			t.Errorf("%q: JSON %q, %v", text, got, err)
		}
	}
	pieces := []record.Line{{Text: []byte("\x1b"), Partial: true}, {Text: []byte("[2Jtext")}}
	if got, _ := printLines(format{Terminal: true}, pieces...); got != "text\n" {
		t.Errorf("a code across two pieces: %q", got)
	}
}

func TestFormats(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	lines := []record.Line{
		{Time: at, Text: []byte("lo"), Partial: true}, {Time: at, Text: []byte("ng")},
		{Time: at, Stream: record.Stderr, Text: []byte("open"), Partial: true},
	}
	const object = `{"time":"2026-01-02T03:04:05Z","namespace":"shop","pod":"web","podUID":"u","container":"app",`
	for options, want := range map[format]string{
		{}:                                    "long\nopen",
		{Timestamps: true}:                    "2026-01-02T03:04:05.000000000Z long\n2026-01-02T03:04:05.000000000Z open",
		{Prefix: true, PrefixNamespace: true}: "[shop/pod/web/app] long\n[shop/pod/web/app] open\n",
		{JSON: true}:                          object + `"stream":"stdout","message":"long"}` + "\n" + object + `"stream":"stderr","message":"open","partial":true}` + "\n",
		{LimitBytes: 3}:                       "lon",
	} {
		if got, err := printLines(options, lines...); got != want || errors.Is(err, errLimitReached) != (options.LimitBytes > 0) {
			t.Errorf("%+v: got %q, %v", options, got, err)
		}
	}
	if got, _ := printLines(format{Prefix: true, Colour: true}, lines[1]); !strings.HasPrefix(got, "\x1b[") || !strings.HasSuffix(got, "m[pod/web/app]\x1b[0m ng\n") {
		t.Errorf("in colour: %q", got)
	}
}

func TestTenPodsHaveTenColours(t *testing.T) {
	var out strings.Builder
	p := newPrinter(&out, nil, format{Prefix: true, Colour: true})
	for _, container := range []string{"app", "proxy"} {
		for i := range 10 {
			p.Container(merge.Origin{Pod: fmt.Sprint("web-", i), Container: container})(record.Line{})
		}
	}
	if err := p.close(); err != nil {
		t.Fatal(err)
	}
	colours, prefixes := map[string]bool{}, map[string]bool{}
	for line := range strings.Lines(out.String()) {
		colours[line[:strings.IndexByte(line, 'm')]] = true
		prefixes[line[:strings.LastIndexByte(line, '/')]] = true
	}
	if len(colours) != 10 || len(prefixes) != 10 {
		t.Errorf("got %q", &out)
	}
}

func TestMatchesAreMarkedAndGroupsAreParted(t *testing.T) {
	matcher, _ := filter.Filter{Query: "timeout"}.Matcher()
	lines := []record.Line{
		{Text: []byte("\x1b[32mbefore"), Context: true, Skipped: true},
		{Text: []byte("\x1b[32ma Time"), Partial: true}, {Text: []byte("out\x00")},
		{Text: []byte("timeout"), Skipped: true},
	}
	for want, options := range map[string]format{
		"\x1b[32mbefore\x1b[0m\na \x1b[1;31mTimeout\x1b[0m\\x00\n--\n\x1b[1;31mtimeout\x1b[0m\n": {Terminal: true, Groups: true, Highlight: matcher},
		"\x1b[32mbefore\n\x1b[32ma Timeout\x00\n--\ntimeout\n":                                   {Groups: true},
	} {
		if got, _ := printLines(options, lines...); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got, _ := printLines(format{JSON: true, Groups: true}, lines...); strings.Count(got, `"context":true`) != 1 || strings.Contains(got, "--") {
		t.Errorf("JSON: %s", got)
	}
}

func TestProgressMakesRoomForLines(t *testing.T) {
	var terminal strings.Builder
	status := &statusLine{to: &terminal}
	status.show(merge.Progress{Done: 1, Total: 3, Reached: time.Unix(60, 0)})
	fmt.Fprintln(status.above(&terminal), "a line")
	status.clear()
	if want := eraseLine + "searching: 1 of 3 containers done, at 1970-01-01T00:01:00Z" + eraseLine + "a line\n"; terminal.String() != want {
		t.Errorf("got %q", &terminal)
	}
}

func TestCountsAreATableObjectsOrATotal(t *testing.T) {
	for output, want := range map[string]string{
		"text": "LINES   CONTAINER\n12      pod/web/app\n12      total\n",
		"json": `{"namespace":"shop","pod":"web","podUID":"u","container":"app","total":12}` + "\n",
		"raw":  "12\n",
	} {
		var out strings.Builder
		if err := writeCounts(&out, output, false, []merge.Counts{{Origin: web, Total: 12}}); err != nil || out.String() != want {
			t.Errorf("%s: got %q, %v", output, &out, err)
		}
	}
}
