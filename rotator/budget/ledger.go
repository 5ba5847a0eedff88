package budget

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// stampSlack returns the tick of the clock that stamps a directory. A change within it of a listing may leave no trace.
func stampSlack(modified time.Time) time.Duration {
	if modified.Nanosecond() == 0 {
		return time.Second
	}
	return 20 * time.Millisecond
}

// Ledger knows what every container's logs take, in podLogsDir and in the archive. It goes by what is on disk,
// so it covers logs that no container owns. It lists a directory again only when that has changed.
type Ledger struct {
	logs  logdir.Root
	index *tracker.Index
	// archiveBytes is read at each scrape, which must not wait for a listing.
	archiveBytes, heldBytes atomic.Int64

	mu       sync.Mutex
	present  map[logdir.Container]*directory
	listedAt time.Time
	archived map[logdir.Container]archived
}

// directory is one container's in podLogsDir.
type directory struct {
	// modified is its time stamp when it was listed, or zero if that cannot be trusted.
	modified time.Time
	usage    retention.Usage
	// live has the live files, whose sizes change with no trace in the directory.
	live []logdir.File
}

// NewLedger returns an empty Ledger.
func NewLedger(logs logdir.Root, index *tracker.Index) *Ledger {
	return &Ledger{logs: logs, index: index, present: map[logdir.Container]*directory{}, archived: map[logdir.Container]archived{}}
}

// ArchiveBytes returns what only the archive holds.
func (l *Ledger) ArchiveBytes() int64 { return l.archiveBytes.Load() }

// SetArchived enters what the archive has of a container.
func (l *Ledger) SetArchived(container logdir.Container, runs []archive.Run) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setArchived(container, archivedOf(runs))
}

func (l *Ledger) setArchived(container logdir.Container, usage archived) {
	l.archiveBytes.Add(usage.bytes() - l.archived[container].bytes())
	l.heldBytes.Add(usage.held.Bytes - l.archived[container].held.Bytes)
	l.archived[container] = usage
	if usage.bytes() == 0 {
		delete(l.archived, container)
	}
}

// ClearArchived forgets the archive, when that is turned off or moved.
func (l *Ledger) ClearArchived() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.archived)
	l.archiveBytes.Store(0)
	l.heldBytes.Store(0)
}

// verifyArchived forgets what someone else has removed from the archive, so that nothing goes on the strength of it.
func (l *Ledger) verifyArchived(store *archive.Store) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for container := range l.archived {
		if _, err := store.Root.Modified(container.Dir()); err != nil && logdir.IgnoreGone(err) == nil {
			l.setArchived(container, archived{})
		}
	}
}

// refresh brings podLogsDir's part up to date, and returns its bytes. It looks for directories that
// no known container has if it last did so longer ago than maxAge.
func (l *Ledger) refresh(maxAge time.Duration) (bytes int64, failures error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var containers []logdir.Container
	if time.Since(l.listedAt) >= maxAge {
		l.listedAt = time.Now()
		containers, failures = l.logs.Containers(nil)
	}
	for _, c := range l.index.All() {
		if container, ok := logdir.ParseContainer(c.Dir); ok {
			containers = append(containers, container)
		}
	}
	for _, container := range containers {
		if l.present[container] == nil {
			l.present[container] = &directory{}
		}
	}
	for container, d := range l.present {
		err := l.update(container.Dir(), d)
		if err != nil {
			delete(l.present, container)
			failures = errors.Join(failures, logdir.IgnoreGone(err))
			continue
		}
		bytes += d.usage.Bytes
	}
	return bytes, failures
}

func (l *Ledger) update(path string, d *directory) error {
	modified, err := l.logs.Modified(path)
	if err != nil {
		return err
	}
	if !modified.Equal(d.modified) {
		isSettled := time.Since(modified).Abs() > stampSlack(modified)
		if err := l.list(path, d); err != nil {
			return err
		}
		if isSettled {
			d.modified = modified
		}
	}
	d.usage.Rotatable = 0
	for i, known := range d.live {
		if file, err := l.logs.Peek(path + "/" + known.Name); err == nil && file.Inode == known.Inode {
			d.usage.Bytes += file.Size - known.Size
			d.live[i].Size = file.Size
		}
		if c := l.index.Writer(path, known.Name); c != nil && c.State().MayRun() {
			d.usage.Rotatable = d.live[i].Size
		}
	}
	return nil
}

func (l *Ledger) list(path string, d *directory) error {
	runs, err := listRuns(l.logs, l.index, path)
	*d = directory{}
	for _, run := range runs {
		d.usage.Add(run.Run, run.closed)
		if run.Live != nil {
			d.live = append(d.live, *run.Live)
		}
		// A file in mid-rotation can go in a moment, and other containers should not pay meanwhile.
		c := l.index.Writer(path, run.Name)
		if len(run.closed) < len(run.Rotated) && c != nil && c.State().MayRun() {
			d.usage.Droppable = append(d.usage.Droppable, run.Rotated[len(run.closed)].Size())
		}
	}
	return err
}

// archiveAccounts returns what counts toward the archive's budget. Holds have their own.
func (l *Ledger) archiveAccounts() []retention.Account {
	l.mu.Lock()
	defer l.mu.Unlock()
	accounts := make([]retention.Account, 0, len(l.archived))
	for container, a := range l.archived {
		accounts = append(accounts, retention.Account{Payer: retention.Payer{Container: container}, Usage: a.with(retention.Usage{})})
	}
	return accounts
}

// accounts returns all usage, in podLogsDir and in the archive, of the namespaces that are wanted.
func (l *Ledger) accounts(wanted func(namespace string) bool) (accounts []retention.Account) {
	l.mu.Lock()
	defer l.mu.Unlock()
	add := func(payer retention.Payer, usage retention.Usage) {
		if usage.Bytes > 0 && wanted(payer.Container.Pod.Namespace) {
			accounts = append(accounts, retention.Account{Payer: payer, Usage: usage})
		}
	}
	for container, d := range l.present {
		add(retention.Payer{Container: container}, l.archived[container].with(d.usage))
	}
	for container, a := range l.archived {
		add(retention.Payer{Container: container, Held: true}, a.held)
		if l.present[container] == nil {
			add(retention.Payer{Container: container}, a.with(retention.Usage{}))
		}
	}
	return accounts
}

func everyNamespace(string) bool { return true }

// namespaceBytes returns what each namespace's logs take.
func (l *Ledger) namespaceBytes() map[string]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	bytes := map[string]int64{}
	for container, d := range l.present {
		bytes[container.Pod.Namespace] += d.usage.Bytes
	}
	for container, a := range l.archived {
		bytes[container.Pod.Namespace] += a.bytes()
	}
	return bytes
}
