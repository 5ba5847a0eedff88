package budget

import (
	"errors"
	"fmt"

	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
)

func (b *Budget) holdArchiveMaxSize(e *enforcement) {
	ledger, limit := b.config.Ledger, e.settings.ArchiveMaxSize
	excess := func() int64 { return ledger.ArchiveBytes() - ledger.heldBytes.Load() - limit }
	if limit == 0 || excess() <= 0 {
		return
	}
	b.verifyArchive(e.settings)
	accounts := ledger.archiveAccounts()
	// No file of the archive is exempt, so it frees what it can.
	e.enforce(accounts, min(excess(), retention.Freeable(accounts)), archiveMaxSize)
}

func (b *Budget) holdNamespaceMaxSize(e *enforcement) {
	if e.settings.SmallestNamespaceBudget() == 0 {
		return
	}
	ledger := b.config.Ledger
	_, err := ledger.refresh(max(e.settings.MonitorInterval, checkInterval))
	e.note(err)
	for namespace, bytes := range ledger.namespaceBytes() {
		limit := e.settings.For(namespace).MaxSize
		if limit == 0 || bytes <= limit {
			continue
		}
		b.verifyArchive(e.settings)
		accounts := ledger.accounts(func(name string) bool { return name == namespace })
		excess := -limit
		for _, account := range accounts {
			excess += account.Bytes
		}
		e.enforce(accounts, excess, namespaceMaxSize)
	}
}

func (b *Budget) holdNodeMaxSize(e *enforcement) {
	ledger, limit := b.config.Ledger, e.settings.NodeMaxSize
	if limit == 0 {
		return
	}
	present, err := ledger.refresh(max(e.settings.MonitorInterval, checkInterval))
	e.note(err)
	if present+ledger.ArchiveBytes() <= limit {
		return
	}
	b.verifyArchive(e.settings)
	if !e.enforce(ledger.accounts(everyNamespace), present+ledger.ArchiveBytes()-limit, nodeMaxSize) {
		e.unmet = fmt.Errorf("nodeLogMaxSize (%s) cannot be met: the last files of exited containers stay for kubectl logs", units.Size(limit))
	}
}

func (b *Budget) holdNodeMinFree(e *enforcement) {
	if e.settings.NodeMinFree == 0 && e.settings.NodeMinFreePercent == 0 {
		return
	}
	size, free, err := b.config.Logs.Space()
	floor := e.settings.MinFree(size)
	if err == nil && free < floor {
		b.config.ReleaseUnlinked()
		_, free, err = b.config.Logs.Space()
	}
	if err != nil {
		e.note(logdir.IgnoreGone(err))
		return
	}
	b.untilCheck.Store(min(max(b.untilCheck.Load(), 1), max(free-floor, smallestStep)))
	if free >= floor {
		return
	}
	_, err = b.config.Ledger.refresh(checkInterval)
	e.note(err)
	b.verifyArchive(e.settings)
	defer b.config.ReleaseUnlinked() // A file that is dropped now may be among them.
	if !e.enforce(b.config.Ledger.accounts(everyNamespace), floor-free, nodeMinFree) {
		e.unmet = fmt.Errorf("nodeLogMinFree (%s) cannot be met by dropping logs: something else fills the disk, "+
			"or readers hold the files open", units.Size(floor).Rounded())
	}
}

// holdNodeMinInodes drops nothing in vain: logs have few inodes, and it is seldom they that take the rest.
func (b *Budget) holdNodeMinInodes(e *enforcement) {
	if e.settings.NodeMinFreeInodes == 0 {
		return
	}
	free, limited := b.config.Logs.FreeInodes()
	excess := e.settings.NodeMinFreeInodes - free
	if !limited || excess <= 0 {
		return
	}
	_, err := b.config.Ledger.refresh(checkInterval)
	e.note(err)
	b.verifyArchive(e.settings)
	accounts := b.config.Ledger.accounts(everyNamespace)
	for i := range accounts {
		accounts[i] = accounts[i].InFiles()
	}
	if excess > retention.Freeable(accounts) || !e.enforce(accounts, excess, nodeMinInodes) {
		e.unmet = errors.New("nodeLogMinFree cannot be met by dropping logs: something else takes the disk's inodes")
	}
}
