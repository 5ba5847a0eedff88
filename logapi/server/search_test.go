package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/merge"
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/record"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/s3"
	"github.com/sweepd/sweepd/test/searches"
)

// searched is a scene as the plugin sees it.
type searched struct {
	logapi.Source
	scene *scene
}

func (s searched) Find(_ context.Context, selection logapi.Selection) (logapi.Found, error) {
	return s.scene.find(selection, time.Time{}), nil
}

func (s searched) Read(ctx context.Context, request logapi.Request) (io.ReadCloser, error) {
	answer := httptest.NewRecorder()
	err := (&joinedRead{storage: s.scene.storage, call: s.scene.call(answer), request: request, ask: s.scene.ask}).run(ctx)
	return io.NopCloser(answer.Body), err
}

// spread stores lines as four rotations: two in hours that have word tables, and two in recent packs. The node may have the last ones too.
func (s *scene) spread(random *rand.Rand, lines []searches.Line) {
	s.began = time.Now().Add(-6 * time.Hour).UTC()
	var records []string
	for i, line := range lines {
		for j, piece := range line.Records(random) {
			records = append(records, fmt.Sprintln(s.timeOf(i).Add(time.Duration(j)).Format(time.RFC3339Nano), piece))
		}
	}
	bounds := []int{0, len(records) / 4, len(records) / 2, len(records) * 8 / 10, len(records)}
	for i, ago := range []time.Duration{5 * time.Hour, 4 * time.Hour, 0, 0} {
		some := records[bounds[i]:bounds[i+1]]
		start, _ := record.Start([]byte(some[0]))
		s.rotations, s.ago = append(s.rotations, rotation{start: start, records: some}), ago
		s.upload(i, i+1, 3+random.IntN(3))
	}
	s.keepOnNode(searches.Pick(random, 2, 3, 4))
	program.Must(s, s.storage.Maintain(s.Context()))
	program.Must(s, s.storage.IndexWords(s.Context()))
}

// testSearches compares a search of real packs, word tables and a node's files with the reference, in pages of several sizes.
func testSearches(t *testing.T, server *s3.Server) {
	var found int64
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 27))
		var lines []searches.Line
		for number := range 120 {
			lines = append(lines, searches.RandomLine(random, 1000+number))
		}
		s := newScene(t, server)
		s.spread(random, lines)
		for range 15 {
			model := searches.RandomQuery(random, 2)
			query := merge.Query{Selection: logapi.Selection{Namespace: "ns"}, Filter: filter.Filter{
				Query: model.Text, Tail: -1, Before: searches.Pick(random, 0, 0, 1, 4), After: searches.Pick(random, 0, 0, 1, 5),
			}}
			s.storage.pageSize = searches.Pick(random, pageMembers, 7, 16)
			want, count := searches.Grep(lines, model, query.Filter.Before, query.Filter.After)
			var got searches.Marked
			program.Must(t, merge.Read(t.Context(), searched{scene: s}, query, &got))
			if diff := cmp.Diff(want, got.String()); diff != "" {
				t.Fatalf("seed %d, pages of %d, %+v: %q\n%s", seed, s.storage.pageSize, query.Filter, got.Notes, diff)
			}
			counts, err := merge.Count(t.Context(), searched{scene: s}, query, time.Hour, got.Note)
			program.Must(t, err)
			if total := append(counts, merge.Counts{})[0].Total; total != count {
				t.Fatalf("seed %d, pages of %d, %s: it counts %d of %d", seed, s.storage.pageSize, model.Text, total, count)
			}
			found += count
		}
	}
	if found < 400 {
		t.Errorf("the cases are too easy: %d lines were found", found)
	}
}

func testASearchFetchesOnlyWhatCanMatch(s *scene) {
	s.rotations, s.records, s.began, s.ago = nil, 0, time.Now().Add(-5*time.Hour).UTC(), 3*time.Hour
	for i := range 30 {
		s.write(0, slices.Insert(slices.Repeat([]string{"hay"}, 2), 1, fmt.Sprint("needle", i))...)
		s.upload(i, i+1, 3)
	}
	s.keepOnNode(30)
	program.Must(s, s.storage.Maintain(s.Context()))
	program.Must(s, s.storage.IndexWords(s.Context()))
	s.wants(requestFor(filter.Filter{Tail: -1, Include: []string{"needle17"}}), "needle17", "")
	s.server.TakeCounts()
	s.wants(requestFor(filter.Filter{Tail: -1, Query: "needle17"}), "needle17", "")
	if counts := s.server.TakeCounts(); counts.Gets != 3 {
		s.Errorf("a table's head, one row and one member took %+v", counts)
	}
}

func testOtherReadsHaveTakenAllMembers(s *scene) {
	s.rotations, s.records = nil, 0
	var words []string
	for i := range 2 * ownMembers {
		words = append(words, fmt.Sprint(i))
	}
	s.write(0, words...)
	s.upload(0, 1, 1)
	s.keepOnNode(1)
	program.Must(s, s.storage.members.Acquire(s.Context(), allMembers-10))
	s.wants(everyLine, strings.Join(words, " "), "")
	s.wants(requestFor(filter.Filter{Tail: 100}), strings.Join(words[len(words)-100:], " "), "")
	for _, lines := range []filter.Filter{{Tail: 400}, {Tail: 1, Query: "7"}} {
		if _, _, err := s.read(requestFor(lines)); !errors.Is(err, errTooMany) {
			s.Errorf("%+v is not within the last page, but got %v", lines, err)
		}
	}
	if !s.storage.members.TryAcquire(10) || s.storage.members.TryAcquire(1) {
		s.Error("the reads did not give back what they took")
	}
}
