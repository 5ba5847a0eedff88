package budget

import (
	"errors"
	"fmt"
	"time"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/tracker"
)

func (e *enforcement) holdArchiveMaxSize() {
	limit := e.settings.ArchiveMaxSize
	excess := func() int64 {
		all, held := e.pruner.ArchiveBytes()
		return all - held - limit
	}
	if limit == 0 || excess() <= 0 {
		return
	}
	e.verifyArchive()
	accounts := e.ledger.archiveAccounts()
	// No file of the archive is exempt, so it frees what it can.
	e.enforce(accounts, min(excess(), retention.Freeable(accounts)), archiveMaxSize)
}

func (e *enforcement) holdNamespaceMaxSize() {
	if smallestNamespaceBudget(e.settings) == 0 {
		return
	}
	_, err := e.ledger.refresh(max(e.settings.MonitorInterval, checkInterval))
	e.note(err)
	for namespace, bytes := range e.ledger.namespaceBytes() {
		limit := e.settings.For(namespace).NamespaceMaxSize
		if limit == 0 || bytes <= limit {
			continue
		}
		e.verifyArchive()
		accounts := e.ledger.accounts(func(name string) bool { return name == namespace })
		excess := -limit
		for _, account := range accounts {
			excess += account.Bytes
		}
		e.enforce(accounts, excess, namespaceMaxSize)
	}
}

func (e *enforcement) holdNodeMaxSize() {
	limit := e.settings.NodeMaxSize
	if limit == 0 {
		return
	}
	present, err := e.ledger.refresh(max(e.settings.MonitorInterval, checkInterval))
	e.note(err)
	excess := func() int64 {
		archived, _ := e.pruner.ArchiveBytes()
		return present + archived - limit
	}
	if excess() <= 0 {
		return
	}
	e.verifyArchive()
	if !e.enforce(e.ledger.accounts(everyNamespace), excess(), nodeMaxSize) {
		e.outOfReach = fmt.Errorf("nodeLogMaxSize (%s) cannot be met: the last files of exited containers stay for kubectl logs", units.Size(limit))
	}
}

func (e *enforcement) holdNodeMinFree() {
	if e.settings.NodeMinFree == (config.Threshold{}) {
		return
	}
	size, free, err := e.node.Logs.Space()
	floor := e.settings.NodeMinFree.Of(size)
	if err == nil && free < floor {
		e.floods.ReleaseUnlinked()
		_, free, err = e.node.Logs.Space()
	}
	if err != nil {
		e.note(logdir.IgnoreGone(err))
		return
	}
	e.untilCheck.Store(min(max(e.untilCheck.Load(), 1), max(free-floor, smallestStep)))
	if free >= floor {
		return
	}
	_, err = e.ledger.refresh(checkInterval)
	e.note(err)
	e.verifyArchive()
	defer e.floods.ReleaseUnlinked() // A file that is dropped now may be among them.
	if !e.enforce(e.ledger.accounts(everyNamespace), floor-free, nodeMinFree) {
		e.outOfReach = fmt.Errorf("nodeLogMinFree (%s) cannot be met by dropping logs: something else fills the disk, "+
			"or readers hold the files open", units.Size(floor).Rounded())
	}
}

// holdNodeMinInodes drops nothing in vain: logs have few inodes, and it is seldom they that take the rest.
func (e *enforcement) holdNodeMinInodes() {
	if e.settings.NodeMinFreeInodes == 0 {
		return
	}
	free, limited := e.node.Logs.FreeInodes()
	excess := e.settings.NodeMinFreeInodes - free
	if !limited || excess <= 0 {
		return
	}
	_, err := e.ledger.refresh(checkInterval)
	e.note(err)
	e.verifyArchive()
	accounts := e.ledger.accounts(everyNamespace)
	for i := range accounts {
		accounts[i] = accounts[i].InFiles()
	}
	if excess > retention.Freeable(accounts) || !e.enforce(accounts, excess, nodeMinInodes) {
		e.outOfReach = errors.New("nodeLogMinFree cannot be met by dropping logs: something else takes the disk's inodes")
	}
}

// verifyArchive forgets what someone else has removed from the archive, so that nothing goes on the strength of it.
func (e *enforcement) verifyArchive() {
	store := e.settings.Archive
	if store == nil || time.Since(e.verifiedAt) < verifyInterval {
		return
	}
	e.verifiedAt = time.Now()
	for container := range e.pruner.Archived() {
		if _, err := store.Root.Modified(container.Dir()); err != nil {
			_, err = e.pruner.Recount(store, container)
			e.note(err)
		}
	}
}

// smallestNamespaceBudget is zero if no namespace has one.
func smallestNamespaceBudget(s *tracker.Settings) int64 {
	smallest := s.NamespaceMaxSize
	for _, override := range s.NamespaceOverrides {
		if override.NamespaceMaxSize > 0 && (smallest == 0 || override.NamespaceMaxSize < smallest) {
			smallest = override.NamespaceMaxSize
		}
	}
	return smallest
}
