package bucket

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sweepd/sweepd/logstore/filter"
)

const (
	// tablesAtOnce is how many catalogs one query reads at once.
	tablesAtOnce = 8
	// maxGathered is about how many bytes of entries a query holds.
	maxGathered = 4 << 20
)

// view is what queries read. It never changes.
type view struct {
	keeps   []Keep
	sources []source
	// missing is the time from which some packs are in no source, or zero.
	missing time.Time
}

// source is a catalog, or a table of a slot.
type source struct {
	catalog
	local *table
	// hours have a day's members.
	hours []catalog
}

// publish needs the lock.
func (s *Store) publish() {
	v := &view{}
	for keep, c := range s.classes {
		v.keeps, v.missing = append(v.keeps, keep), earlier(v.missing, c.missing)
		days := map[period]bool{}
		for p, stored := range c.catalogs {
			if p.length == dayLength && c.catalogs.hasDay(p) {
				days[p], v.sources = true, append(v.sources, source{catalog: stored, hours: c.catalogs.hoursOf(p)})
			}
		}
		for p, stored := range c.catalogs {
			covering, _ := c.catalogs.covering(p.start)
			if p == covering.period && (p.length == slotLength || !days[periodOf(p.start, dayLength)]) {
				v.sources = append(v.sources, source{catalog: stored})
			}
		}
		for p, slot := range c.slots {
			if _, isCovered := c.catalogs.covering(p.start); isCovered {
				continue
			}
			for _, t := range slot.tables() {
				v.sources = append(v.sources, source{catalog: catalog{keep: keep, period: p, until: t.until}, local: t})
			}
		}
	}
	s.view.Store(v)
}

// mayHave reports whether a catalog can have a line of that time or later. A node's clock stamps both its lines and its keys.
func (s *Store) mayHave(c catalog, since time.Time) bool {
	return !c.end().Add(time.Minute).Before(since) && !s.hasExpired(c.lastPack())
}

// each calls visit, side by side, with the sources that may have lines since then. One that fails does not stop the others.
func (s *Store) each(ctx context.Context, since time.Time, visit func(source, *table) error) error {
	v := s.view.Load()
	var work errgroup.Group
	work.SetLimit(tablesAtOnce)
	for _, from := range v.sources {
		if s.mayHave(from.catalog, since) && ctx.Err() == nil {
			work.Go(func() error { return s.visit(ctx, from, visit) })
		}
	}
	if err := work.Wait(); err != nil || ctx.Err() != nil {
		return cmp.Or(err, context.Cause(ctx))
	}
	if !v.missing.IsZero() {
		return fmt.Errorf("the log API is still writing the catalogs, so lines that were sent from %s on may be missing", v.missing.Format(time.RFC3339))
	}
	return nil
}

func (s *Store) visit(ctx context.Context, from source, visit func(source, *table) error) error {
	if from.local != nil {
		return visit(from, from.local)
	}
	t, err := s.open(ctx, from.catalog, false)
	if err == nil {
		err = visit(from, t)
	}
	return s.blame(from.catalog, err)
}

// pods calls visit with the entries whose keys start with the pod's names, less what has expired.
func (s *Store) pods(ctx context.Context, keep Keep, t *table, id PodID, owner string, visit func(*PodEntry) error) error {
	for r, err := range t.rows(ctx, id.key(podRows, ""), id.Name, owner) {
		var e *PodEntry
		if err == nil {
			e, err = decodePod(r)
		}
		if err != nil {
			return err
		}
		matches := (id.Name == "" || id.Name == e.Name) && (id.Node == "" || id.Node == e.Node) && (owner == "" || slices.Contains(e.owners, owner))
		if !matches || s.hasExpired(PackKey{Keep: keep, At: e.LastSent, Until: e.until}) {
			continue
		}
		e.record = slices.Clone(e.record) // It would keep its whole block.
		e.hideBefore(s.Cutoff(keep))
		if err := visit(e); err != nil {
			return err
		}
	}
	return nil
}

func (e *PodEntry) hideBefore(cutoff time.Time) {
	for i := range e.Runs {
		if run := &e.Runs[i]; run.Last.Before(cutoff) {
			*run = RunEntry{Container: run.Container, Attempt: run.Attempt, Ended: run.Ended, Expired: run.Members > 0}
		} else {
			run.First = later(run.First, cutoff)
		}
	}
}

// PodQuery chooses pods. Each field that is set narrows it.
type PodQuery struct {
	PodID
	// Owner is the name of any of its owners.
	Owner string
	// Since spares the catalogs that have only older lines.
	Since time.Time
}

// Findings are what a query learns besides its pods.
type Findings struct {
	// Skipped names some of the damaged packs that it came across.
	Skipped []string
	// LastSent has, for each node that was asked about and has a pack, when it sent its last.
	LastSent map[string]time.Time
}

// Pods calls visit with the pods' entries, from one goroutine at a time. A pod of a large answer may come in several parts.
// gone has nodes, and the times after which a pack is another node's of that name. With an error comes what could be read.
func (s *Store) Pods(ctx context.Context, q PodQuery, gone map[string]time.Time, visit func(*PodEntry)) (Findings, error) {
	var mu sync.Mutex
	findings := Findings{LastSent: map[string]time.Time{}}
	gathered, size := map[PodID]*PodEntry{}, 0
	flush := func() {
		for entry := range maps.Values(gathered) {
			visit(entry)
		}
		clear(gathered)
		size = 0
	}
	gather := func(e *PodEntry) error {
		const entryWeight, runWeight = 400, 100
		mu.Lock()
		defer mu.Unlock()
		known := gathered[e.PodID]
		if known != nil && len(known.Runs)+len(e.Runs) <= maxEntryRuns {
			size -= runWeight * len(known.Runs)
			known.add(e)
			size += runWeight * len(known.Runs)
			return nil
		}
		if known != nil {
			visit(known)
		} else if size > maxGathered {
			flush()
		}
		gathered[e.PodID], size = e, size+entryWeight+len(e.record)+runWeight*len(e.Runs)
		return nil
	}
	err := s.each(ctx, q.Since, func(from source, t *table) error {
		mu.Lock()
		findings.add(from.period, t, gone)
		mu.Unlock()
		return s.pods(ctx, from.keep, t, q.PodID, q.Owner, gather)
	})
	flush()
	return findings, err
}

func (f *Findings) add(p period, t *table, gone map[string]time.Time) {
	f.Skipped = append(f.Skipped, t.skipped[:min(len(t.skipped), maxSkipped-len(f.Skipped))]...)
	for node, deleted := range gone {
		if sent, exists := t.nodes[node]; exists && p.start.Before(deleted.Add(MaxDelay)) {
			f.LastSent[node] = later(f.LastSent[node], earlier(sent, deleted))
		}
	}
}

// RunQuery chooses the members of some runs of one container.
type RunQuery struct {
	PodID
	Container         string
	FirstRun, LastRun int
	Since, Until      time.Time
}

func (q RunQuery) wants(attempt int, first, last time.Time) bool {
	return attempt >= q.FirstRun && attempt <= q.LastRun && filter.Filter{Since: q.Since, Until: q.Until}.Overlaps(first, last)
}

// Members calls visit with each that has not expired, in no order and from one goroutine at a time.
// It returns the pod's entry, or nil if it has none. With an error comes what could be read.
func (s *Store) Members(ctx context.Context, q RunQuery, visit func(Stored)) (*PodEntry, error) {
	return s.members(ctx, q, visit, &following{})
}

// members also tells next of what it comes across after the window.
func (s *Store) members(ctx context.Context, q RunQuery, visit func(Stored), next *following) (pod *PodEntry, err error) {
	var mu sync.Mutex
	take := func(_ PodID, _ string, members []Stored) error {
		mu.Lock()
		defer mu.Unlock()
		for _, m := range members {
			switch {
			case s.hasExpired(*m.Pack) || m.Last.Before(s.Cutoff(m.Pack.Keep)):
			case q.wants(m.Attempt, m.First, m.Last):
				visit(m)
			case q.precedes(m.Attempt, m.First):
				next.addMember(m)
			}
		}
		return nil
	}
	var search func(from source, t *table) error
	search = func(from source, t *table) error {
		return s.pods(ctx, from.keep, t, q.PodID, "", func(e *PodEntry) (err error) {
			isWanted := func(r RunEntry) bool {
				return r.Container == q.Container && r.Members > 0 && q.wants(r.Attempt, r.First, r.Last)
			}
			// An entry may have dropped some of its runs.
			hasMembers, first, last := slices.ContainsFunc(e.Runs, isWanted) || len(e.Runs) == maxEntryRuns, e.FirstSent, e.LastSent
			mu.Lock()
			next.addRuns(q, e.Runs)
			if pod == nil {
				pod = e
			} else {
				pod.add(e)
			}
			mu.Unlock()
			if !hasMembers {
				return nil
			}
			for _, hour := range from.hours {
				if hour.end().After(first) && !hour.start.After(last) && s.mayHave(hour, q.Since) {
					if failure := s.visit(ctx, source{catalog: hour}, search); failure != nil && err == nil {
						err = hourError{failure.Error()}
					}
				}
			}
			return cmp.Or(err, t.members(ctx, from.keep, q.key(memberRows, q.Container), take))
		})
	}
	err = s.each(ctx, q.Since, search)
	return pod, err
}

// hourError keeps a day's catalog from being blamed for one of its hours.
type hourError struct{ message string }

func (e hourError) Error() string { return e.message }
