package web_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/test/sample"
)

// awkwardHistory has silences, floods, many lines of one time, stderr overtaking stdout, and lines of several records.
func awkwardHistory(random *rand.Rand, pod string, start time.Time) (lines []sample.Line) {
	at := start
	for len(lines) < 500 {
		at = at.Add([]time.Duration{time.Second, time.Second, 10 * time.Second, 3 * time.Hour}[random.IntN(4)])
		step := []time.Duration{0, time.Nanosecond, time.Millisecond, 300 * time.Millisecond}[random.IntN(4)]
		for range []int{1, 5, 90}[random.IntN(3)] {
			at = at.Add(step)
			line := sample.Line{Time: at, Text: fmt.Sprintf("%s %d %s.", pod, len(lines), []string{"red", "green"}[random.IntN(2)])}
			if line.Stderr = random.IntN(4) == 0; line.Stderr {
				line.Time = at.Add(-400 * time.Millisecond)
			}
			if random.IntN(60) == 0 {
				line.Text += strings.Repeat(" long", 10_000)
			}
			lines = append(lines, line)
		}
	}
	return lines
}

// walk turns pages to the end, and returns their lines, oldest first.
func (v visitor) walk(direction, query string) (rows []row) {
	for from, more := "", true; more; {
		got := v.lines(query + "&" + direction + "=" + url.QueryEscape(from))
		switch more = got.More; {
		case len(got.Lines) == 0 && more:
			v.Fatalf("an empty page %s %s promises more", direction, from)
		case len(got.Lines) == 0:
		case direction == "after":
			rows, from = append(rows, got.Lines...), got.Lines[len(got.Lines)-1].Key
		default:
			rows, from = append(got.Lines, rows...), got.Lines[0].Key
		}
	}
	return rows
}

func TestPagesMissAndRepeatNoLine(t *testing.T) {
	node, start := sample.NewNode(t), time.Now().Add(-30*24*time.Hour).UTC()
	var all []sample.Line
	for i, pod := range []string{"a", "b", "c"} {
		history := awkwardHistory(rand.New(rand.NewPCG(7, uint64(i))), pod, start)
		node.Run(sample.Pod{Namespace: "default", Name: pod, History: history})
		all = append(all, history...)
	}
	slices.SortStableFunc(all, func(a, b sample.Line) int { return a.Time.Compare(b.Time) })
	since, until := all[300].Time, all[1100].Time
	name := func(text string) string { return text[:strings.IndexByte(text, '.')] }

	v := logIn(t, node)
	for query, wants := range map[string]func(sample.Line) bool{
		"limit=20&span=0":                  func(sample.Line) bool { return true },
		"limit=300&span=1":                 func(sample.Line) bool { return true },
		"limit=17&span=999999999999&q=red": func(l sample.Line) bool { return strings.Contains(l.Text, "red") },
		"limit=40&span=500&since=" + since.Format(time.RFC3339Nano) + "&until=" + until.Format(time.RFC3339Nano): func(l sample.Line) bool {
			return !l.Time.Before(since) && !l.Time.After(until)
		},
	} {
		var want []string
		for _, line := range all {
			if wants(line) {
				want = append(want, name(line.Text))
			}
		}
		forward, backward := v.walk("after", query), v.walk("before", query)
		if !slices.EqualFunc(forward, backward, func(a, b row) bool { return a.Key == b.Key && a.text() == b.text() }) {
			t.Errorf("%s: forward gives %d lines, and backward %d or another order", query, len(forward), len(backward))
		}
		if !slices.IsSortedFunc(forward, func(a, b row) int { return strings.Compare(a.Key, b.Key) }) {
			t.Errorf("%s: the lines are out of order", query)
		}
		var got []string
		for _, line := range forward {
			got = append(got, name(line.text()))
		}
		if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
			t.Errorf("%s: missing (-) or repeated (+):\n%s", query, diff)
		}
	}
}

// crowded refuses streams as a node does. The real one first waits for seconds.
type crowded struct {
	*sample.Node
	quota *logapi.Quota
}

type stream struct {
	io.Reader
	release func()
}

func (s stream) Close() error {
	s.release()
	return nil
}

func (c crowded) Read(ctx context.Context, request logapi.Request) (io.ReadCloser, error) {
	release, ok := c.quota.Acquire(ctx, logapi.Caller{}, 0)
	if !ok {
		return nil, logapi.Errorf(http.StatusTooManyRequests, "too many streams")
	}
	body, err := c.Node.Read(ctx, request)
	if err != nil {
		release()
		return nil, err
	}
	return stream{Reader: body, release: sync.OnceFunc(func() { _ = body.Close(); release() })}, nil
}

func TestANamespaceMayHaveMoreContainersThanANodeServesAtOnce(t *testing.T) {
	const pods, linesOfEach = 30, 4
	node, start := sample.NewNode(t), time.Now().Add(-time.Minute)
	want := make([]string, pods*linesOfEach)
	for pod := range pods {
		var history []sample.Line
		for i := pod; i < len(want); i += pods {
			want[i] = fmt.Sprint("line ", i)
			history = append(history, sample.Line{Time: start.Add(time.Duration(i) * 100 * time.Millisecond), Text: want[i]})
		}
		node.Run(sample.Pod{Namespace: "default", Name: fmt.Sprint("pod-", pod), History: history})
	}
	v := logInTo(t, node, crowded{Node: node, quota: logapi.NewQuota(12)})
	for _, direction := range []string{"before", "after"} {
		var got []string
		for _, line := range v.walk(direction, "limit=50&span=0") {
			got = append(got, line.text())
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", direction, diff)
		}
	}
	counts := decode[struct{ Buckets []map[string]int }](v, http.MethodGet, "/api/counts?ns=default&start=0&step=315360000000&until=2200-01-01T00:00:00Z")
	total := 0
	for _, bucket := range counts.Buckets {
		total += bucket["other"]
	}
	if total != len(want) {
		t.Errorf("the histogram has %d lines of %d", total, len(want))
	}
}

func TestContextFindsAMatchAmongLinesOfOneTime(t *testing.T) {
	node, now := sample.NewNode(t), time.Now()
	var history []sample.Line
	for _, text := range []string{"start", "panic one", "trace", "panic two", "end"} {
		history = append(history, sample.Line{Time: now, Text: text})
	}
	node.Run(sample.Pod{Namespace: "default", Name: "a", History: history})
	v := logIn(t, node)
	match := v.lines("limit=10&span=0&q=panic").Lines[1]
	if got, want := v.unfold(match, "panic").ContextKey, v.lines("limit=10&span=0").Lines[3].Key; got != want {
		t.Errorf("the context of %q is at %s, want %s", match.text(), got, want)
	}
}

func TestEveryFieldsFiltersDivideTheLines(t *testing.T) {
	node, now := sample.NewNode(t), time.Now()
	node.Run(sample.Pod{Namespace: "default", Name: "a", History: []sample.Line{
		{Time: now, Text: `{"level":"warn","user":{"id":42},"a b":"say \"OR\" (twice)","-x":"","path":"C:\\tmp"}`},
		{Time: now, Text: `{"level":"info","user":{"id":421},"a b":"say"}`},
	}})
	v := logIn(t, node)
	lines := v.lines("limit=10&span=0").Lines
	fields := v.unfold(lines[0], "").Fields
	if len(fields) != 5 {
		t.Fatalf("the fields are %+v", fields)
	}
	for _, field := range fields {
		for i, term := range []string{field.Only, field.Without} {
			if got := v.lines("limit=10&span=0&q=" + url.QueryEscape(term)).Lines; len(got) != 1 || got[0].text() != lines[i].text() {
				t.Errorf("%s gives %+v", term, got)
			}
		}
	}
}

func TestColoursHighlightsAndControlCodes(t *testing.T) {
	node := sample.NewNode(t)
	text := "\x1b[1m\x1b[31mtime\x1b[mout\x1b]0;title\a of \x00\xff\u202e é"
	node.Run(sample.Pod{Namespace: "default", Name: "a", History: []sample.Line{{Time: time.Now(), Text: text}}})
	want := []part{{Colour: "1", Mark: true}, {Text: "time", Colour: "31", Mark: true}, {Text: "out", Colour: "0", Mark: true}, {Text: ` of \x00\xff\u202e é`}}
	if diff := cmp.Diff(want, logIn(t, node).lines("limit=10&span=0&q=timeout").Lines[0].Parts); diff != "" {
		t.Error(diff)
	}
}
