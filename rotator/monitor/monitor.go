// Package monitor decides when each live file is checked, and when it is due. A container that writes is on a
// timer, since an event for each write would cost more than all the rest. A silent one is on a watch, and costs nothing.
package monitor

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sweepd/sweepd/rotator/budget"
	"github.com/sweepd/sweepd/rotator/readers"
	"github.com/sweepd/sweepd/rotator/reopen"
	"github.com/sweepd/sweepd/rotator/snapshot"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// unwatchedResync finds new containers while inotify cannot.
const unwatchedResync = time.Second

// Config is what a Monitor needs.
type Config struct {
	*tracker.Node
	Tracker  *tracker.Tracker
	Readers  *readers.Readers
	Reopener *reopen.Workers
	Times    *reopen.Times
	Budget   *budget.Budget
	Floods   *snapshot.Floods
}

// Monitor runs on one goroutine. Others reach it through Wake and Resync.
type Monitor struct {
	config  Config
	watches *watches
	checker checker
	churn   churn
	// polled has the containers that are on a timer.
	polled    map[*tracker.Container]*polling
	startedAt time.Time
	// advancedAt is the time since the start at which the loop last turned.
	advancedAt  atomic.Int64
	polledCount atomic.Int64

	mu            sync.Mutex
	waking        []*tracker.Container
	woken, resync chan struct{}
}

// New returns a Monitor. The caller must call Run.
func New(config Config) *Monitor {
	m := &Monitor{
		config: config, polled: map[*tracker.Container]*polling{}, startedAt: time.Now(), churn: churn{path: config.Logs.Path},
		woken: make(chan struct{}, 1), resync: make(chan struct{}, 1),
	}
	m.watches = newWatches(config, m.Wake)
	m.checker = checker{config: config, watch: m.watches.add, churn: &m.churn}
	config.Queues.Monitor = m
	return m
}

// Wake has the container checked now.
func (m *Monitor) Wake(c *tracker.Container) {
	m.mu.Lock()
	m.waking = append(m.waking, c)
	m.mu.Unlock()
	signal(m.woken)
}

// Resync starts the next resync now, as after a change of its interval.
func (m *Monitor) Resync() { signal(m.resync) }

func signal(wanted chan<- struct{}) {
	select {
	case wanted <- struct{}{}:
	default:
	}
}

// Polled returns how many containers are on a timer, or are about to be.
func (m *Monitor) Polled() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return int(m.polledCount.Load()) + len(m.waking)
}

// Stuck returns an error if the loop has missed its resyncs by more than limit.
func (m *Monitor) Stuck(limit time.Duration) error {
	idle := time.Since(m.startedAt) - time.Duration(m.advancedAt.Load())
	if idle > m.config.Settings.Load().MonitorInterval+limit {
		return fmt.Errorf("the monitor has not advanced for %s", idle.Round(time.Second))
	}
	return nil
}

// Run works until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	defer m.watches.close()
	checks, resyncs := time.NewTimer(0), time.NewTimer(0)
	defer checks.Stop()
	defer resyncs.Stop()
	for hurried := false; ; {
		interval := m.config.Settings.Load().MonitorInterval
		if m.watches.failure != nil && !hurried && interval > unwatchedResync {
			resyncs.Reset(unwatchedResync)
			hurried = true
		}
		select {
		case <-ctx.Done():
			return
		case event := <-m.watches.events():
			m.watches.handle(event)
		case <-m.watches.overflowed:
			m.watches.recoverFromOverflow()
		case <-m.resync:
			resyncs.Reset(0)
		case <-resyncs.C:
			m.resyncAll()
			resyncs.Reset(interval)
			hurried = false
		case <-m.woken:
			m.checkDue(checks)
		case <-checks.C:
			m.checkDue(checks)
		}
		m.advancedAt.Store(int64(time.Since(m.startedAt)))
	}
}

// resyncAll corrects whatever the watches and timers missed.
func (m *Monitor) resyncAll() {
	// Watching first leaves no moment in which a new container escapes both.
	m.watches.repair()
	m.config.Tracker.Resync()
	now := time.Now()
	for _, c := range m.config.Index.All() {
		file, _ := m.config.Logs.Peek(c.File) // An absent file differs too.
		if state := c.State(); m.polled[c] == nil && (state.Live.Differs(file) || state.NeedsInspection(now)) {
			m.Wake(c)
		}
		m.config.SchedulePrune(c)
	}
}

// checkDue makes the checks that are due, and sets the timer for the next.
func (m *Monitor) checkDue(timer *time.Timer) {
	m.takeWaking()
	var next time.Time
	now := time.Now()
	m.churn.sample(m.config.Freed.Load())
	for c, p := range m.polled {
		switch {
		case now.Before(p.earliest):
		case m.churn.excuses(p.respite, now):
			p.checkAfter(p.respite.wait, now)
		default:
			wait, again := m.checker.check(c, p, now)
			if !again {
				delete(m.polled, c)
				continue
			}
			p.checkAfter(wait, now)
		}
		if next.IsZero() || p.latest.Before(next) {
			next = p.latest
		}
	}
	m.polledCount.Store(int64(len(m.polled)))
	if !next.IsZero() {
		timer.Reset(time.Until(next))
	}
}

func (m *Monitor) takeWaking() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.waking {
		if m.polled[c] == nil {
			m.polled[c] = &polling{since: time.Now()}
		}
		p := m.polled[c]
		p.earliest, p.unchanged, p.respite = time.Time{}, 0, respite{}
	}
	m.waking = nil
	m.polledCount.Store(int64(len(m.polled)))
}
