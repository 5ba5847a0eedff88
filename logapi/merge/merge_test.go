package merge_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/merge"
	lognode "github.com/sweepd/sweepd/logapi/node"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/logstore/record"
	"github.com/sweepd/sweepd/test/program"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	epoch = time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)
	shop  = merge.Query{Selection: logapi.Selection{Namespace: "shop"}, Filter: filter.Filter{Tail: -1}}
)

func at(second int) time.Time { return epoch.Add(time.Duration(second) * time.Second) }

// node is real files in a temporary folder. Its streams are counted, and can be cut.
type node struct {
	*testing.T
	lognode.Node
	dir      string
	cutAfter int64
	open     atomic.Int64
	mostOpen atomic.Int64
}

func newNode(t *testing.T) *node {
	dir := t.TempDir()
	return &node{T: t, dir: dir, Node: lognode.Node{
		Name: "node-a", Records: podinfo.At(dir), ArchiveTTL: 1e6 * time.Hour,
		Files:  history.Node{Logs: logdir.Root{Path: filepath.Join(dir, "pods")}, Archive: archive.At(dir)},
		Exited: func(context.Context, history.Run) bool { return false },
		Limits: history.NewLimits(1 << 10),
	}}
}

type countedStream struct {
	io.Reader
	close func() error
}

func (s countedStream) Close() error { return s.close() }

func (n *node) Read(ctx context.Context, request logapi.Request) (io.ReadCloser, error) {
	frames, err := n.Node.Read(ctx, request)
	if err != nil {
		return nil, err
	}
	n.mostOpen.Store(max(n.mostOpen.Load(), n.open.Add(1)))
	stream := countedStream{Reader: frames, close: func() error { n.open.Add(-1); return frames.Close() }}
	if n.cutAfter > 0 {
		stream.Reader = io.LimitReader(frames, n.cutAfter)
	}
	return stream, nil
}

// write appends records such as "3 stdout F text", which starts with its second, to a run of a pod of shop.
func (n *node) write(pod string, attempt int, records ...string) {
	path := filepath.Join(n.Files.Logs.Path, "shop_"+pod+"_u-"+pod, "main", fmt.Sprint(attempt, ".log"))
	program.Must(n, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	program.Must(n, err)
	defer file.Close()
	for _, record := range records {
		var second int
		_, err := fmt.Sscan(record, &second)
		program.Must(n, err)
		_, rest, _ := strings.Cut(record, " ")
		fmt.Fprintln(file, at(second).Format(time.RFC3339Nano), rest)
	}
}

// text is a merge.Output.
type text struct{ lines, notes io.Writer }

func (text) Flush() error          { return nil }
func (t text) Note(message string) { fmt.Fprintln(t.notes, message) }

func (t text) Container(merge.Origin) func(record.Line) {
	return func(line record.Line) {
		if line.Partial {
			fmt.Fprintf(t.lines, "%s", line.Text)
		} else {
			fmt.Fprintf(t.lines, "%s\n", line.Text)
		}
	}
}

func (n *node) print(ctx context.Context, query merge.Query, out, notes io.Writer) error {
	return merge.Read(ctx, n, query, text{out, notes})
}

// read returns the output with a space for each newline.
func (n *node) read(query merge.Query) (lines, notes string, err error) {
	var out, said strings.Builder
	err = n.print(n.Context(), query, &out, &said)
	return strings.ReplaceAll(out.String(), "\n", " "), said.String(), err
}

func TestLinesAreMergedByTimeAndFiltered(t *testing.T) {
	n := newNode(t)
	long := strings.Repeat("x", 50<<10)
	n.write("a", 0, "1 stdout F a1", "4 stderr F a4!")
	n.write("a", 1, "5 stdout P a5", "7 stdout F !", "9 stdout F a9")
	n.write("b", 0, "2 stdout F b2!", "3 stdout P "+long, "4 stdout F end", "6 stdout F b6", "8 stdout F b8!")
	for want, lines := range map[string]filter.Filter{
		"a1 b2! " + long + "end a4! a5! b6 b8! a9 ": {Tail: -1},
		"a5! b6 b8! a9 ":   {Tail: 2},
		"a4! a5! b6 ":      {Tail: -1, Since: at(4), Until: at(6)},
		"b2! a4! a5! b8! ": {Tail: -1, Include: []string{"!"}},
		"a5! b8! ":         {Tail: 1, Include: []string{"!"}},
		"a1 b2! ":          {Tail: 1, Until: at(2)},
		"a1 b6 a9 ":        {Tail: -1, Exclude: []string{"!", "x", "end"}},
		"":                 {Tail: 0, Include: []string{"!"}},
	} {
		query := shop
		query.Filter = lines
		if got, notes, err := n.read(query); got != want || notes != "" || err != nil {
			t.Errorf("%+v: got %.80q, %q, %v", lines, got, notes, err)
		}
	}
}

func TestPodsThatRanOneAfterAnotherAreReadOneAfterAnother(t *testing.T) {
	n := newNode(t)
	var want strings.Builder
	for i := range 200 {
		n.write(fmt.Sprint("run-", i), 0, fmt.Sprint(60*i, " stdout F ", i))
		fmt.Fprint(&want, i, " ")
	}
	if got, _, err := n.read(shop); got != want.String() || err != nil || n.mostOpen.Load() > 10 || n.open.Load() != 0 {
		t.Errorf("got %q, %v, with %d streams at once and %d left open", got, err, n.mostOpen.Load(), n.open.Load())
	}
}

func TestABrokenStreamGoesOnWhereItWas(t *testing.T) {
	n := newNode(t)
	var want strings.Builder
	for i := range 300 {
		// Lines share their times, and stderr lags behind stdout.
		record := fmt.Sprint(1+i/3, " stdout F ", i)
		if i%7 == 6 {
			record = fmt.Sprint(i/3, " stderr F ", i)
		}
		n.write("a", 0, record)
		fmt.Fprint(&want, i, " ")
	}
	for n.cutAfter = 250; n.cutAfter < 300; n.cutAfter++ {
		if got, notes, err := n.read(shop); got != want.String() || notes != "" || err != nil {
			t.Fatalf("cut after each %d bytes: got %q, %q, %v", n.cutAfter, got, notes, err)
		}
	}
	n.cutAfter = 3
	if _, notes, err := n.read(shop); !errors.Is(err, merge.ErrIncomplete) || notes != "shop/a/main on node node-a: the answer was cut short\n" {
		t.Errorf("a stream that brings nothing: %q, %v", notes, err)
	}
}

func TestWhatIsGoneFromTheWindowIsReported(t *testing.T) {
	n := newNode(t)
	n.write("a", 1, "100 stdout F kept", "101 stdout F too")
	dir, err := n.Files.Logs.Open("shop_a_u-a/main")
	program.Must(t, err)
	defer dir.Close()
	if dir.MarkDropped("1.log"); !dir.HasDropped("1.log") {
		t.Skip("this filesystem has no extended attributes")
	}
	runs := []podinfo.Run{{Attempt: 0, Started: at(0), Finished: at(10), ExitCode: new(1)}, {Attempt: 1, Started: at(20)}}
	program.Must(t, podinfo.At(n.dir).Save(podinfo.Pod{
		Namespace: "shop", Name: "a", UID: "u-a", Created: at(0), Containers: []podinfo.Container{{Name: "main", Runs: runs}},
	}))
	const (
		lines = "shop/a/main: a limit has dropped the lines of run 1 from before 2026-01-02T03:01:40Z\n"
		run   = "shop/a/main: the logs of these runs are no longer kept: 0\n"
	)
	for _, test := range []struct {
		filter filter.Filter
		want   string
	}{
		{filter.Filter{Tail: -1}, lines + run},
		{filter.Filter{Tail: 3}, lines + run},
		{filter.Filter{Tail: 2}, ""},
		{filter.Filter{Tail: -1, Since: at(50)}, lines},
		{filter.Filter{Tail: -1, Since: at(30), Until: at(40)}, lines},
		{filter.Filter{Tail: -1, Until: at(15)}, run},
		{filter.Filter{Tail: -1, Since: at(100)}, ""},
	} {
		query := shop
		query.Filter = test.filter
		if _, notes, err := n.read(query); notes != test.want || err != nil {
			t.Errorf("%+v: %q, %v", test.filter, notes, err)
		}
	}
}

func TestWhatTheLastReleaseArchivedIsFoundByName(t *testing.T) {
	n := newNode(t)
	program.Must(t, os.CopyFS(n.dir, os.DirFS("../../logstore/archive/testdata")))
	query := shop
	query.Selection.Pod, query.AllRuns = "web-0", true
	if got, notes, err := n.read(query); got != "rotated by the kubelet rotated by sweepd split across files last of run 0 run 1 " || err != nil {
		t.Errorf("got %q, %q, %v", got, notes, err)
	}
	// Without a record, its oldest line tells that it is from before its namespace was made again.
	request := logapi.Request{Namespace: "shop", Pod: "web-0", UID: "6f1c2a9e", Container: "app", LastRun: 1}
	for notBefore, wantHidden := range map[time.Time]bool{epoch: false, at(3600): true} {
		request.NotBefore = notBefore
		if _, err := n.Open(t.Context(), request); (err != nil) != wantHidden {
			t.Errorf("for a namespace made at %s: %v", notBefore, err)
		}
	}
}

func TestFollowingFindsRestartsAndNewPods(t *testing.T) {
	n := newNode(t)
	n.write("a", 0, "1 stdout F old", "2 stdout F tail")
	query := shop
	query.Follow, query.Filter.Tail = true, 1
	ctx, interrupt := context.WithCancel(t.Context())
	var out, notes program.Buffer
	ended := make(chan error)
	go func() { ended <- n.print(ctx, query, &out, &notes) }()

	now := int(time.Since(epoch).Seconds()) + 60
	out.Await(t, "tail\n")
	n.write("a", 0, "3 stdout F more")
	out.Await(t, "more\n")
	n.write("a", 1, fmt.Sprint(now, " stdout F restarted"), fmt.Sprint(now, " stdout F again"))
	out.Await(t, "again\n")
	n.write("b", 0, fmt.Sprint(now, " stdout F new"))
	out.Await(t, "new\n")
	interrupt()
	if err := <-ended; err != nil || out.String() != "tail\nmore\nrestarted\nagain\nnew\n" || notes.String() != "" || n.open.Load() != 0 {
		t.Errorf("got %q, %q, %v, with %d streams left open", &out, &notes, err, n.open.Load())
	}
}
