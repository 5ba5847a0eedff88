package budget

import (
	"fmt"
	"time"

	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/tracker"
)

func (e *enforcement) holdArchiveMaxSize() {
	limit := e.settings.ArchiveMaxSize
	excess := func() int64 {
		all, held := e.pruner.ArchiveBytes()
		return all - held + podinfo.SetAside(limit) - limit
	}
	if limit == 0 || excess() <= 0 {
		return
	}
	e.verifyArchive()
	accounts := e.ledger.archiveAccounts(false)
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
		return present + archived + e.node.Queues.Upload.Spooled() - limit
	}
	if excess() <= 0 {
		return
	}
	e.verifyArchive()
	if !e.enforce(e.ledger.accounts(everyNamespace), excess(), nodeMaxSize) {
		e.outOfReach = fmt.Errorf("nodeLogMaxSize (%s) cannot be met: the last files of exited containers stay for kubectl logs", units.Size(limit))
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
