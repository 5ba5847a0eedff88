package history

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestFind(t *testing.T) {
	const archived, ended = "archive/v1/", "-ended-20260102T030405.000Z/"
	f := newFixture(t)
	f.write(
		archived+"ns_web_u1/app/1"+ended+"1.log.20260102-030405_000.gz", "run1+",
		archived+"ns_web_u1/app/10/10.log", "link",
		appDir+"9.log", "run9", appDir+"10.log", "run10",
		"pods/other_web_u2/app/0.log", "other",
		"pods/ns_duo_u3/app/0.log", "app", "pods/ns_duo_u3/proxy/0.log", "proxy",
		archived+"ns_db_old/app/0"+ended+"0.log", "old", "pods/ns_db_new/app/0.log", "new",
		archived+"ns_job_aaa/app/0"+ended+"0.log", "first", archived+"ns_job_bbb/app/0/0.log", "second",
		archived+"ns_static_hash/app/0"+ended+"0.log", "before", "pods/ns_static_hash/app/0.log", "after",
		"pods/ns_odd_u4/app/notes.txt", "x",
	)
	for _, test := range []struct {
		query         Query
		want, said    string
		failsToChoose bool
	}{
		{Query{Pod: "web"}, "run10 ", "", false},
		{Query{Pod: "web", Previous: true}, "run9 ", "", false},
		{Query{Pod: "web", AllRuns: true}, "run1 run9 run10 ", "", false},
		{Query{Pod: "web", Attempt: new(1)}, "run1", "", false},
		{Query{Pod: "web", Attempt: new(2)}, "", "choose one with --run: 1, 9, 10", true},
		{Query{Pod: "duo"}, "", "several containers; choose one with -c: app, proxy", true},
		{Query{Pod: "duo", Container: "proxy"}, "proxy ", "", false},
		{Query{Pod: "duo", Container: "typo"}, "", "no container typo; choose one with -c: app, proxy", true},
		{Query{Pod: "duo", Container: "app", Previous: true}, "", "no logs of a previous run", false},
		{Query{Pod: "db"}, "new ", "--uid chooses among: new, old (gone since 2026-01-02T03:04:05Z)", false},
		{Query{Pod: "db", UID: "o"}, "old ", "", false},
		{Query{Pod: "db", UID: "x"}, "", "no pod ns/db with UID x", false},
		{Query{Pod: "job"}, "", "choose one with --uid: aaa (gone since 2026-01-02T03:04:05Z), bbb", true},
		{Query{Pod: "job", UID: "bbb"}, "second ", "", false},
		{Query{Pod: "static"}, "after ", "", false},
		{Query{Pod: "static", Previous: true}, "before ", "", false},
		{Query{Pod: "we"}, "", "it may be on another node", false},
		{Query{Pod: "odd"}, "", "has no log files", false},
	} {
		test.query.Namespace = "ns"
		before := f.warned.String()
		got, err := f.read(test.query, allLines)
		said := strings.TrimPrefix(f.warned.String(), before)
		if err != nil {
			said += fmt.Sprint(err)
		}
		_, isChoice := errors.AsType[ChoiceError](err)
		if got != test.want || !strings.Contains(said, test.said) || (said == "") != (test.said == "") || isChoice != test.failsToChoose {
			t.Errorf("%+v: got %q and %q, want %q and %q", test.query, got, said, test.want, test.said)
		}
	}
	for tail, want := range map[int]string{2: "run9 run10 ", 3: "run1 run9 run10 "} {
		if got, err := f.read(Query{Namespace: "ns", Pod: "web", AllRuns: true}, Options{Tail: tail}); got != want || err != nil {
			t.Errorf("tail %d of all runs: got %q, %v", tail, got, err)
		}
	}
}
