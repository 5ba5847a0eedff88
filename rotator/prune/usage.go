package prune

import (
	"cmp"
	"maps"
	"sync"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
)

// Archived is what only the archive has of a container.
type Archived struct {
	Runs, FloodStarts, Held retention.Usage
}

// Bytes returns all that it takes.
func (a Archived) Bytes() int64 { return a.Runs.Bytes + a.FloodStarts.Bytes + a.Held.Bytes }

// inventory has what the archive held of each container when that was last listed.
type inventory struct {
	// listing keeps an older listing from replacing a newer one. A scrape must not wait for it.
	listing sync.Mutex
	mu      sync.Mutex
	usage   map[logdir.Container]Archived
	// bytes and heldBytes are the sums of usage.
	bytes, heldBytes int64
}

func (i *inventory) set(container logdir.Container, usage Archived) (grew bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	old := i.usage[container]
	i.bytes += usage.Bytes() - old.Bytes()
	i.heldBytes += usage.Held.Bytes - old.Held.Bytes
	i.usage[container] = usage
	if usage.Bytes() == 0 {
		delete(i.usage, container)
	}
	return usage.Bytes() > old.Bytes()
}

func (i *inventory) clear() {
	i.mu.Lock()
	defer i.mu.Unlock()
	clear(i.usage)
	i.bytes, i.heldBytes = 0, 0
}

// Recount lists a container's archived runs, and notes what they take.
func (p *Pruner) Recount(store *archive.Store, container logdir.Container) ([]archive.Run, error) {
	p.archived.listing.Lock()
	defer p.archived.listing.Unlock()
	runs, err := store.Runs(container)
	var all Archived
	for _, file := range store.OwnFiles(runs) {
		usage := &all.Runs
		switch file.Run.Kind {
		case archive.FloodStart:
			usage = &all.FloodStarts
		case archive.Held:
			usage = &all.Held
		}
		// A run that has not ended has no time. Its file's last change was the loss of its name in podLogsDir.
		archivedAt := cmp.Or(file.Run.At, file.Best().Changed)
		usage.Bytes += file.Takes.Bytes
		usage.Droppable = append(usage.Droppable, retention.File{Space: file.Takes, ArchivedAt: archivedAt})
	}
	if p.archived.set(container, all) && p.HasCounted(store) {
		p.node.CheckBudget()
	}
	return runs, err
}

// Archived returns what only the archive has of each container.
func (p *Pruner) Archived() map[logdir.Container]Archived {
	p.archived.mu.Lock()
	defer p.archived.mu.Unlock()
	return maps.Clone(p.archived.usage)
}

// ArchiveBytes returns what only the archive has, and how much of that is under holds.
func (p *Pruner) ArchiveBytes() (all, held int64) {
	p.archived.mu.Lock()
	defer p.archived.mu.Unlock()
	return p.archived.bytes, p.archived.heldBytes
}
