package merge_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/merge"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/program"
)

var migrate = podinfo.Owner{Kind: "Job", Name: "migrate"}

// livePods are the records that an agent has from the API server.
type livePods struct {
	mu   sync.Mutex
	pods map[podinfo.Key]podinfo.Pod
}

func (n *node) withLivePods() *livePods {
	live := &livePods{pods: map[podinfo.Key]podinfo.Pod{}}
	n.Records = live
	n.Exited = func(_ context.Context, run history.Run) bool {
		pod, _ := live.Load(podinfo.Key(run.Container.Pod))
		return pod.Container(run.Container.Name).Run(run.Attempt).ExitCode != nil
	}
	return live
}

func (l *livePods) Keys() ([]podinfo.Key, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.pods)), nil
}

func (l *livePods) Load(key podinfo.Key) (podinfo.Pod, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if pod, ok := l.pods[key]; ok {
		return pod, nil
	}
	return podinfo.Pod{}, fs.ErrNotExist
}

// set gives the Job migrate a pod, whose default container is the last.
func (l *livePods) set(name string, containers ...podinfo.Container) {
	l.mu.Lock()
	defer l.mu.Unlock()
	pod := podinfo.Pod{
		Namespace: "shop", Name: name, UID: "u-" + name, Created: epoch, Owners: []podinfo.Owner{migrate},
		DefaultContainer: containers[len(containers)-1].Name, Containers: containers,
	}
	l.pods[pod.Key()] = pod
}

// exited returns the container main after runs with those exit codes.
func exited(mayRun bool, codes ...int) podinfo.Container {
	c := podinfo.Container{Name: "main", MayRun: mayRun}
	for attempt, code := range codes {
		c.Runs = append(c.Runs, podinfo.Run{Attempt: attempt, ExitCode: &code, Finished: at(10)})
	}
	return c
}

type follow struct {
	out, notes program.Buffer
	ended      chan error
}

func startFollow(ctx context.Context, source logapi.Source, query merge.Query) *follow {
	f := &follow{ended: make(chan error, 1)}
	query.Follow = true
	go func() { f.ended <- merge.Read(ctx, source, query, text{&f.out, &f.notes}) }()
	return f
}

func (f *follow) awaitEnd(t *testing.T) error {
	t.Helper()
	select {
	case err := <-f.ended:
		return err
	case <-time.After(time.Minute):
		t.Fatalf("it still follows, after %q and %q", &f.out, &f.notes)
		return nil
	}
}

func TestFollowingAJobGoesThroughItsBackoffAndEndsWithIt(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	live := n.withLivePods()
	n.write("a", 0, "1 stdout F first try")
	live.set("a", exited(false, 1))
	var done atomic.Bool
	var asked program.Buffer
	query := shop
	query.Selection.Owner = migrate
	query.Workload = func(context.Context) (logapi.Workload, error) {
		defer fmt.Fprint(&asked, "?")
		return logapi.Workload{Done: done.Load()}, nil
	}
	f := startFollow(t.Context(), n, query)
	asked.Await(t, "??")

	// The whole of the last pod falls between two questions.
	n.write("b", 0, "2 stdout F second try")
	live.set("b", exited(false, 0))
	done.Store(true)
	if err := f.awaitEnd(t); err != nil || f.out.String() != "first try\nsecond try\n" {
		t.Errorf("got %q, %q, %v", &f.out, &f.notes, err)
	}
}

func TestFollowingAJobThatMayNotBeReadEndsAfterItsLastPod(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.write("a", 0, "1 stdout F done")
	n.withLivePods().set("a", exited(false, 0))
	query := shop
	query.Selection.Owner = migrate
	query.Workload = func(context.Context) (logapi.Workload, error) {
		return logapi.Workload{}, logapi.Errorf(http.StatusForbidden, "no")
	}
	f := startFollow(t.Context(), n, query)
	if err := f.awaitEnd(t); err != nil || f.out.String() != "done\n" {
		t.Errorf("got %q, %q, %v", &f.out, &f.notes, err)
	}
}

func TestFollowingAPodWaitsForItsStartAndItsRestarts(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	live := n.withLivePods()
	live.set("a", exited(true))
	query := shop
	query.Selection.Pod = "a"
	f := startFollow(t.Context(), n, query)
	f.notes.Await(t, "waiting for one")
	n.write("a", 0, "1 stdout F crash")
	live.set("a", exited(true, 1))
	f.out.Await(t, "crash\n")
	n.write("a", 1, "2 stdout F crash again")
	n.write("a", 2, "3 stdout F success")
	live.set("a", exited(false, 1, 1, 0))
	if err := f.awaitEnd(t); err != nil || f.out.String() != "crash\ncrash again\nsuccess\n" {
		t.Errorf("got %q, %q, %v", &f.out, &f.notes, err)
	}
}

func TestAnArgumentThatMatchesNothingSaysSo(t *testing.T) {
	n := newNode(t)
	n.write("a", 0, "1 stdout F hello")
	n.withLivePods().set("a", exited(false, 0))
	for want, change := range map[string]func(*merge.Query){
		"no pod of job/typo in the namespace shop has logs": func(q *merge.Query) { q.Selection.Owner.Name = "typo" },
		"no pod typo in the namespace shop has logs":        func(q *merge.Query) { q.Selection = logapi.Selection{Namespace: "shop", Pod: "typo"} },
		"pod a has no container typo":                       func(q *merge.Query) { q.Container = "typo" },
		"--uid typo matches none":                           func(q *merge.Query) { q.UID = "typo" },
		"--exclude-container typo matches no container":     func(q *merge.Query) { q.AllContainers, q.ExcludeContainers = true, []string{"typo"} },
		"--exclude-container leaves none":                   func(q *merge.Query) { q.AllContainers, q.ExcludeContainers = true, []string{"main"} },
	} {
		query := shop
		query.Selection.Owner = migrate
		query.Workload = func(context.Context) (logapi.Workload, error) { return logapi.Workload{Done: true}, nil }
		change(&query)
		f := startFollow(t.Context(), n, query)
		if said := fmt.Sprint(f.awaitEnd(t), &f.notes); !strings.Contains(said, want) {
			t.Errorf("got %q, want %q", said, want)
		}
	}
}

func TestAFailedJobShowsWhy(t *testing.T) {
	named := func(name string, c podinfo.Container) podinfo.Container { c.Name = name; return c }
	because := func(reason, cause string) podinfo.Container {
		c := exited(false, 128)
		c.Runs[0].Reason, c.Cause = reason, cause
		return c
	}
	for name, test := range map[string]struct {
		// The one with logs is called main.
		containers  []podinfo.Container
		hasLogs     bool
		lines, said string
	}{
		"an init container": {
			[]podinfo.Container{named("before", exited(false, 0)), exited(false, 7), named("app", exited(false))}, true,
			"FATAL ", "the container app of pod a has not started; showing main, which failed\n",
		},
		"a wrong command": {
			[]podinfo.Container{because("StartError", "StartError: no /app/run")}, false, "", "shop/a/main: it could not start: StartError: no /app/run\n",
		},
		"a wrong image": {
			[]podinfo.Container{{Name: "main", Cause: "ErrImagePull: not found"}}, false, "", "shop/a/main: it could not start: ErrImagePull: not found\n",
		},
		"too little memory": {
			[]podinfo.Container{because("OOMKilled", "")}, true, "FATAL ", "shop/a/main: run 0 was killed for lack of memory (OOMKilled) at 2026-01-02T03:00:10Z\n",
		},
		"a helper": {
			[]podinfo.Container{named("helper", exited(false, 3)), {Name: "main", Runs: []podinfo.Run{{}}}}, true,
			"FATAL ", "Defaulted container \"main\" out of: helper, main\nshop/a/helper: it exited with 3; -c helper shows its logs\n",
		},
	} {
		n := newNode(t)
		n.withLivePods().set("a", test.containers...)
		if test.hasLogs {
			n.write("a", 0, "1 stdout F FATAL")
		}
		query := shop
		query.Selection.Owner = migrate
		query.Workload = func(context.Context) (logapi.Workload, error) {
			return logapi.Workload{Done: true, Cause: "DeadlineExceeded"}, nil
		}
		lines, said, _ := n.read(query)
		before, after, hasJobsCause := strings.Cut(said, "job/migrate: DeadlineExceeded\n")
		if lines != test.lines || before+after != test.said || !hasJobsCause {
			t.Errorf("%s: got %q and %q", name, lines, said)
		}
	}
}

// replica is a log API that can go away.
type replica struct {
	*node
	mu      sync.Mutex
	down    bool
	streams []io.Closer
	refused program.Buffer
}

func (r *replica) Read(ctx context.Context, request logapi.Request) (io.ReadCloser, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.down {
		fmt.Fprint(&r.refused, "x")
		return nil, logapi.Errorf(http.StatusServiceUnavailable, "error trying to reach service")
	}
	stream, err := r.Node.Read(ctx, request)
	if err == nil {
		r.streams = append(r.streams, stream)
	}
	return stream, err
}

func (r *replica) setDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = down
	for _, stream := range r.streams {
		stream.Close()
	}
}

// gate holds up the first line.
type gate struct {
	io.Writer
	first func()
}

func (g gate) Write(p []byte) (int, error) {
	g.first()
	return g.Writer.Write(p)
}

func TestFollowingOutlivesAReplicaOfTheLogAPI(t *testing.T) {
	t.Parallel()
	api := &replica{node: newNode(t)}
	var want strings.Builder
	write := func(from, to int) {
		var records []string
		for i := from; i < to; i++ {
			records = append(records, fmt.Sprint(i/100, " stdout F line ", i))
			fmt.Fprintln(&want, "line", i)
		}
		api.write("a", 0, records...)
	}
	write(0, 20000)
	query := shop
	query.Selection.Pod, query.Follow = "a", true
	ctx, interrupt := context.WithCancel(t.Context())
	f := &follow{ended: make(chan error, 1)}

	// It goes in the middle of the old lines, for longer than a read without -f would wait.
	out := gate{&f.out, sync.OnceFunc(func() { api.setDown(true) })}
	go func() { f.ended <- merge.Read(ctx, api, query, text{out, &f.notes}) }()
	api.refused.Await(t, "xxxxxx")
	api.setDown(false)
	f.out.Await(t, "line 19999\n")

	// A line is unfinished while the other stream goes on.
	api.write("a", 0, "200 stdout P slow", "300 stderr F meanwhile")
	f.out.Await(t, "meanwhile\n")
	api.setDown(true)
	api.write("a", 0, "301 stdout F ly")
	want.WriteString("meanwhile\nslowly\n")
	write(30200, 30250)
	api.setDown(false)
	f.out.Await(t, "line 30249\n")
	interrupt()
	if err := f.awaitEnd(t); err != nil || f.out.String() != want.String() {
		t.Errorf("got %d bytes of %d, %q, %v", len(f.out.String()), want.Len(), &f.notes, err)
	}
}

func TestLinesThatArePrunedWhileTheConnectionIsDownAreReported(t *testing.T) {
	t.Parallel()
	api := &replica{node: newNode(t)}
	api.write("a", 0, "1 stdout F one")
	query := shop
	query.Selection.Pod = "a"
	ctx, interrupt := context.WithCancel(t.Context())
	f := startFollow(ctx, api, query)
	f.out.Await(t, "one\n")
	api.setDown(true)
	program.Must(t, os.Remove(filepath.Join(api.Files.Logs.Path, "shop_a_u-a/main/0.log")))
	api.write("a", 0, "9 stdout F nine")
	api.setDown(false)
	f.out.Await(t, "nine\n")
	interrupt()
	if err := f.awaitEnd(t); !errors.Is(err, merge.ErrIncomplete) || !strings.Contains(f.notes.String(), "while the connection was down") {
		t.Errorf("got %q, %v", &f.notes, err)
	}
}

func TestALineThatANodeCannotHoldIsMatchedWhole(t *testing.T) {
	n := newNode(t)
	filler := strings.Repeat("x", 2<<10)
	n.write("a", 0, "1 stdout P start"+filler+"nee", "1 stdout P dle"+filler, "1 stdout F end", "2 stdout F short", "3 stdout P "+filler+"open")
	long := "start" + filler + "needle" + filler + "end "
	for _, test := range []struct{ include, exclude, want string }{
		{"needle", "none", long},
		{"end$", "none", long},
		{"^dle", "none", ""},
		{"open$", "none", filler + "open"},
		{"t", "end", "short "},
	} {
		query := shop
		query.Filter.Include, query.Filter.Exclude = []string{test.include}, []string{test.exclude}
		if got, notes, err := n.read(query); got != test.want || notes != "" || err != nil {
			t.Errorf("%s without %s: got %d bytes, %q, %v", test.include, test.exclude, len(got), notes, err)
		}
	}

	n.write("b", 0, "4 stdout P huge"+strings.Repeat("y", 5<<20), "4 stdout F end", "5 stdout F huge too")
	query := shop
	query.Filter.Include = []string{"^huge"}
	if got, notes, err := n.read(query); len(got) != len("hugeend huge too ")+5<<20 || !strings.Contains(notes, "first 4 MiB only") || !errors.Is(err, merge.ErrIncomplete) {
		t.Errorf("past the limit: got %d bytes, %q, %v", len(got), notes, err)
	}
}
