// Package readers knows who reads each container's log, and how far each has got. From that it decides whether a
// file may be rotated, which lines a collector is owed, and which it has missed.
//
// The monitor reports each check of a live file. A look then samples the readers' offsets, settles the files that
// they have left, and feeds the catch-up file. A log that nobody opens is never looked at.
package readers

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/queue"
	"github.com/sweepd/sweepd/rotator/catchup"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	// lookWorkers lets one log be sampled while another's search or catch-up takes long.
	lookWorkers = 2
	// patrolInterval is how soon a change among the readers of silent containers is noticed.
	patrolInterval = 10 * time.Second
)

// Readers follows the readers of all containers.
type Readers struct {
	node      *tracker.Node
	startedAt time.Time
	looks     *queue.Queue[*log]
	links     catchup.Links
	finder    finder
	// expecting tells awaitOpens that expected has grown.
	expecting chan struct{}

	mu      sync.Mutex
	logs    map[*tracker.Container]*log
	watches watches
	// expected has the logs whose collectors are about to open the next file.
	expected []*log
	// readers has those that have had a log open, by name.
	readers map[string]*reader
	sight   sight
	// ignored is the container whose log the agent itself is reading, or nil.
	ignored *tracker.Container
}

// New returns Readers. The caller must call Run.
func New(node *tracker.Node) *Readers {
	r := &Readers{
		node: node, startedAt: time.Now(), links: catchup.Links{PodLogsDir: node.Logs.Path}, expecting: make(chan struct{}, 1),
		logs: map[*tracker.Container]*log{}, readers: map[string]*reader{}, watches: watches{log: node.Report.Log},
	}
	r.looks = queue.New(queue.Options[*log]{
		Name: string(telemetry.CatchUp), Workers: lookWorkers, MaxRetryDelay: time.Second,
		Handle:  func(_ context.Context, l *log) error { return r.look(l) },
		OnError: func(l *log, err error) { node.Report.Fail(telemetry.CatchUp, err, l.container.Attr()) },
	})
	return r
}

// Run works until ctx ends.
func (r *Readers) Run(ctx context.Context) {
	r.search(everything)
	var beside sync.WaitGroup
	beside.Go(func() { wait.Until(r.patrol, patrolInterval, ctx.Done()) })
	beside.Go(func() { r.awaitOpens(ctx) })
	r.looks.Run(ctx)
	beside.Wait()
}

// Close leaves the next agent what it needs to go on. Run must have returned, and no other method may be running.
func (r *Readers) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.logs {
		r.handOver(l)
		r.forget(l)
	}
	for _, reader := range r.readers {
		for _, p := range reader.processes {
			p.close()
		}
	}
	r.watches.close()
}

// Stuck returns an error if one look has taken longer than limit.
func (r *Readers) Stuck(limit time.Duration) error { return r.looks.Stuck(limit) }

// Observe takes in the monitor's check of a live file, which is zero if it is absent.
func (r *Readers) Observe(c *tracker.Container, live logdir.File, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l, state := r.logs[c], c.State()
	switch {
	case l == nil && state.Phase == tracker.Gone:
		return
	case l == nil:
		l = r.add(c)
	case !state.MayRun() || state.Phase == tracker.Gone:
		r.schedule(l, now)
	}
	rotated := live.Inode != l.live.Inode
	changed := rotated || live.Size != l.live.Size
	r.watches.drain(now, watchInterval)
	r.noteLive(l, live, now)
	switch {
	case rotated && len(l.followers) > 0:
		// A reader that polls has its last descriptor of the old file for a moment only.
		r.sample(l, atRotation, now)
		r.schedule(l, now)
	case l.unexplained() || l.needsSearch():
		r.schedule(l, nextTick(now, quickest))
	case changed && (len(l.followers) > 0 || l.hidden.isKnown()):
		r.schedule(l, nextTick(now, intervalFor(state.Live.HighRate(now))))
	}
}

func (r *Readers) add(c *tracker.Container) *log {
	l := &log{container: c}
	if c.CreatedAt.Before(r.startedAt) {
		l.unreadSince = r.startedAt
	}
	r.logs[c] = l
	r.schedule(l, time.Now())
	return l
}

func (r *Readers) forget(l *log) {
	r.watches.remove(&l.watch)
	l.releaseFiles()
	if l.backlog != nil {
		l.backlog.Close()
	}
	delete(r.logs, l.container)
}

// schedule asks for a look no later than at.
func (r *Readers) schedule(l *log, at time.Time) {
	if l.due.IsZero() || at.Before(l.due) {
		l.due = at
		r.looks.AddAt(l, at)
	}
}

// patrol notices what no write calls attention to: a reader that has come or gone.
func (r *Readers) patrol() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.watches.drain(now, 0)
	r.checkProcesses(now)
	for _, l := range r.logs {
		expired := slices.ContainsFunc(l.followers, func(f *follower) bool { return f.reader.hasExpired(now) })
		if l.watch.fired() || expired {
			r.schedule(l, now)
		}
	}
	maps.DeleteFunc(r.readers, func(name string, reader *reader) bool {
		// Its last count must stay until it is scraped.
		if reader.hasExpired(now.Add(-absenceLimit)) && reader.following == 0 {
			r.node.Report.ForgetReader(name)
			return true
		}
		return false
	})
}

// look brings all that is known of one log up to date.
func (r *Readers) look(l *log) error {
	dir, err := r.node.Logs.Open(l.container.Dir)
	if logdir.IgnoreGone(err) != nil {
		return err
	}
	if err == nil {
		defer dir.Close()
	}
	var failures error
	if l.backlog == nil {
		failures = r.restore(l, dir)
	}
	r.searchFor(l)
	delivery, err := r.update(l, dir)
	failures = errors.Join(failures, err)
	outcome, err := r.deliver(l, dir, delivery)
	r.conclude(l, dir, outcome)
	return errors.Join(failures, logdir.IgnoreGone(err))
}

// update samples the readers, and owes them what they have left unread. dir is nil if the directory is gone.
func (r *Readers) update(l *log, dir *logdir.Dir) (delivery, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	l.due = time.Time{}
	r.sample(l, inPassing, now)
	r.dismissFollowers(l, now)
	r.addEarlierFiles(l, dir, now)
	l.testForGzip(dir, now)
	owed := r.settle(l, dir, now)
	for _, lines := range owed {
		r.node.Report.Log.Debug("owing lines to a collector", l.container.Attr(), "file", lines.File, "from", lines.From, "to", lines.To)
	}
	var err error
	if len(owed) > 0 {
		err = l.backlog.Add(dir, owed)
		l.owed = l.backlog.Bytes()
		r.save(l, dir, now) // Before any delivery, or the next agent would owe the same lines again.
	}
	return r.planDelivery(l, dir, now), err
}

// conclude publishes the result of a look, and sets the time of the next.
func (r *Readers) conclude(l *log, dir *logdir.Dir, outcome outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.account(l, outcome, now)
	l.restored = true
	r.publish(l, now)
	r.announceMissed(l, now)
	if dir != nil && l.needsSaving(now) {
		r.save(l, dir, now)
	}
	interval, again := r.nextLook(l, now)
	if again {
		r.schedule(l, nextTick(now, interval))
	} else if l.container.State().Phase == tracker.Gone {
		r.retire(l, dir)
	}
}

func (r *Readers) retire(l *log, dir *logdir.Dir) {
	for _, f := range l.followers {
		f.reader.following--
	}
	l.followers = nil
	if dir != nil && !l.savedAt.IsZero() {
		dir.SetReaders(l.container.Live, nil)
	}
	r.looks.Cancel(l)
	r.forget(l)
}
