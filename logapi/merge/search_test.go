package merge_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/merge"
	lognode "github.com/sweepd/sweepd/logapi/node"
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/index"
	"github.com/sweepd/sweepd/logstore/record"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/searches"
)

// indexed answers with members that have word filters, in place of its node's files.
type indexed struct {
	*node
	members  []history.Segment
	ruledOut int
}

type member struct {
	records []byte
	words   index.Filter
	source  *indexed
}

func (member) Times() (first, last time.Time) { return time.Time{}, time.Now() }

func (m member) Open() (history.Content, error) {
	return history.Content{Data: io.NewSectionReader(bytes.NewReader(m.records), 0, int64(len(m.records)))}, nil
}

func (m member) MayMatch(need index.Need) bool {
	may := need.MayBeMet(m.words.MayHold)
	if !may {
		m.source.ruledOut++
	}
	return may
}

func (s *indexed) Read(ctx context.Context, request logapi.Request) (io.ReadCloser, error) {
	var frames bytes.Buffer
	out := lognode.NewSender(&frames)
	half := len(s.members) / 2
	stretches := []*history.Stretch{{Segments: append([]history.Segment(nil), s.members[:half]...)}, {Continues: true}}
	stretches[1].Segments = append(stretches[1].Segments, s.members[half:]...)
	if err := history.ReadStretches(ctx, out, stretches, history.Options{Filter: request.Filter}); err != nil {
		return nil, err
	}
	return io.NopCloser(&frames), out.End()
}

// store writes the lines to the node and into members. It splits some into several records, and ends a member after any record.
func store(t *testing.T, random *rand.Rand, lines []searches.Line) *indexed {
	s := &indexed{node: newNode(t)}
	var records []string
	var pending []byte
	for second, line := range lines {
		pieces := line.Records(random)
		for i, piece := range pieces {
			records = append(records, fmt.Sprint(second, " ", piece))
			pending = fmt.Appendln(pending, at(second).Format(time.RFC3339Nano), piece)
			if random.IntN(4) == 0 || i == len(pieces)-1 && second == len(lines)-1 {
				s.members = append(s.members, member{records: pending, words: new(index.Builder).Filter(pending), source: s})
				pending = nil
			}
		}
	}
	s.write("a", 0, records...)
	return s
}

func TestAnIndexedSearchAScanAndAPlainReferenceAgree(t *testing.T) {
	ruledOut, found := 0, int64(0)
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 27))
		var lines []searches.Line
		for number := range 60 {
			lines = append(lines, searches.RandomLine(random, 1000+number))
		}
		stored := store(t, random, lines)
		for range 15 {
			model, query := searches.RandomQuery(random, 2), shop
			query.Filter = filter.Filter{Query: model.Text, Tail: -1, Before: searches.Pick(random, 0, 0, 1, 3), After: searches.Pick(random, 0, 0, 1, 7)}
			want, count := searches.Grep(lines, model, query.Filter.Before, query.Filter.After)
			found += count
			for name, source := range map[string]logapi.Source{"scan": stored.node, "index": stored} {
				var got searches.Marked
				program.Must(t, merge.Read(t.Context(), source, query, &got))
				// A node that holds 1 KiB says when that is too little for the lines before a match.
				isCut := name == "scan" && len(got.Notes) == 1 && strings.Contains(got.Notes[0], "lines before them")
				if diff := cmp.Diff(want, got.String()); !isCut && (diff != "" || len(got.Notes) > 0) {
					t.Fatalf("seed %d, %s, %+v: %q\n%s", seed, name, query.Filter, got.Notes, diff)
				}
				counts, err := merge.Count(t.Context(), source, query, time.Hour, got.Note)
				program.Must(t, err)
				if total := append(counts, merge.Counts{})[0].Total; total != count {
					t.Fatalf("seed %d, %s, %s: it counts %d of %d", seed, name, model.Text, total, count)
				}
			}
		}
		ruledOut += stored.ruledOut
	}
	if ruledOut < 1000 || found < 1000 {
		t.Errorf("the cases are too easy: %d members were ruled out, and %d lines found", ruledOut, found)
	}
}

func TestTheTailOfAnIndexedSearchIsThatOfAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 27))
	var lines []searches.Line
	for number := range 200 {
		lines = append(lines, searches.Plain(fmt.Sprint(number, searches.Pick(random, " a", " a", " a", " a", " a", " timeout"))))
	}
	stored := store(t, random, lines)
	for _, tail := range []int{0, 1, 5} {
		query := shop
		query.Filter = filter.Filter{Query: "timeout", Tail: tail, Before: 4, After: 1}
		var scanned, skipped searches.Marked
		program.Must(t, merge.Read(t.Context(), stored.node, query, &scanned))
		program.Must(t, merge.Read(t.Context(), stored, query, &skipped))
		if scanned.String() != skipped.String() || strings.Count(scanned.String(), ":") != tail {
			t.Errorf("tail %d: a scan gives\n%s\nand the index\n%s", tail, &scanned, &skipped)
		}
	}
}

func TestNeighboursOutliveABrokenConnection(t *testing.T) {
	n := newNode(t)
	var lines []searches.Line
	for second := range 40 {
		text := fmt.Sprint("line ", second)
		if second%13 == 5 {
			text += " timeout"
		}
		lines = append(lines, searches.Plain(text))
		n.write("a", 0, fmt.Sprint(3*second, " stdout F ", text))
	}
	want, _ := searches.Grep(lines, searches.Words("timeout"), 2, 4)
	query := shop
	query.Filter = filter.Filter{Query: "timeout", Tail: -1, Before: 2, After: 4}
	for n.cutAfter = 200; n.cutAfter < 400; n.cutAfter += 20 {
		var got searches.Marked
		if err := merge.Read(t.Context(), n, query, &got); err != nil || got.String() != want {
			t.Errorf("cut after %d bytes: %v\n%s", n.cutAfter, err, cmp.Diff(want, got.String()))
		}
	}
}

func TestMatchesAreCountedByTimeAndLevel(t *testing.T) {
	n := newNode(t)
	n.write("a", 0, "1 stdout F ERROR x", "2 stdout F INFO y", "61 stdout F x")
	n.write("b", 0, "3 stderr F level=error x", "4 stdout P WARN x "+strings.Repeat("-", 2<<10), "4 stdout F end", "130 stdout P x")
	n.write("c", 0, "5 stdout F y")
	query := shop
	query.Filter.Query = "x"
	counts, err := merge.Count(t.Context(), n, query, time.Minute, func(note string) { t.Error(note) })
	if err != nil || len(counts) != 2 || counts[0].Pod != "b" || counts[0].Total != 3 || counts[1].Total != 2 {
		t.Fatalf("got %+v, %v", counts, err)
	}
	want := []filter.Count{
		{Start: at(0), Levels: [record.Levels]int64{record.Warn: 1, record.Error: 2}},
		{Start: at(60), Levels: [record.Levels]int64{record.NoLevel: 1}},
		{Start: at(120), Levels: [record.Levels]int64{record.NoLevel: 1}},
	}
	if diff := cmp.Diff(want, merge.Sum(counts)); diff != "" {
		t.Error(diff)
	}
}

// slow answers for the pod b with its progress, and then with nothing until the read ends.
type slow struct{ *node }

func (s slow) Read(ctx context.Context, request logapi.Request) (io.ReadCloser, error) {
	if request.Pod != "b" {
		return s.node.Read(ctx, request)
	}
	reader, writer := io.Pipe()
	go func() { _, _ = writer.Write(logapi.AppendJSON(nil, logapi.KindProgress, at(50))) }()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	return reader, nil
}

func TestAMatchIsPrintedWhileAnotherContainerIsStillSearched(t *testing.T) {
	n := newNode(t)
	n.write("a", 0, "10 stdout F early match", "90 stdout F late match")
	n.write("b", 0, "1 stdout F other")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var out program.Buffer
	var last merge.Progress
	query := shop
	query.Filter.Query, query.Progress = "match", func(progress merge.Progress) { last = progress }
	ended := make(chan error)
	go func() { ended <- merge.Read(ctx, slow{n}, query, text{&out, &out}) }()
	program.Eventually(t, time.Minute, func() error {
		if out.String() == "" {
			return io.ErrNoProgress
		}
		return nil
	})
	interrupt()
	if err := <-ended; err == nil || out.String() != "early match\n" || last.Total != 2 || !last.Reached.Equal(at(49)) || n.open.Load() != 0 {
		t.Errorf("got %q, %+v, %v, with %d streams open", &out, last, err, n.open.Load())
	}
}
