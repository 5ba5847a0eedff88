package budget

import (
	"errors"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/prune"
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

// ledger knows what every container's logs take in podLogsDir, and asks the pruner for the archive. It goes by what is on
// disk, so it covers logs that no container owns. It lists a directory again only when that has changed. Budget.mu guards it.
type ledger struct {
	node     *tracker.Node
	pruner   *prune.Pruner
	present  map[logdir.Container]*directory
	listedAt time.Time
}

// directory is one container's in podLogsDir.
type directory struct {
	// modified is its time stamp when it was listed, or zero if that cannot be trusted.
	modified time.Time
	usage    retention.Usage
	// live has the live files, whose sizes change with no trace in the directory.
	live []logdir.File
}

// refresh brings podLogsDir's part up to date, and returns its bytes. It looks for directories that
// no known container has if it last did so longer ago than maxAge.
func (l *ledger) refresh(maxAge time.Duration) (bytes int64, failures error) {
	var containers []logdir.Container
	if time.Since(l.listedAt) >= maxAge {
		l.listedAt = time.Now()
		containers, failures = l.node.Logs.Containers(nil)
	}
	for _, c := range l.node.Index.All() {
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

func (l *ledger) update(path string, d *directory) error {
	modified, err := l.node.Logs.Modified(path)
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
		if file, err := l.node.Logs.Peek(path + "/" + known.Name); err == nil && file.Inode == known.Inode {
			d.usage.Bytes += file.Size - known.Size
			d.live[i].Size = file.Size
		}
		if c := l.node.Index.Writer(path, known.Name); c != nil && c.State().MayRun() {
			d.usage.Rotatable = d.live[i].Size
		}
	}
	return nil
}

func (l *ledger) list(path string, d *directory) error {
	runs, err := listRuns(l.node, path)
	*d = directory{}
	for _, run := range runs {
		d.usage.Add(run.Run, run.closed)
		if run.Live != nil {
			d.live = append(d.live, *run.Live)
		}
		// A file in mid-rotation can go in a moment, and other containers should not pay meanwhile.
		c := l.node.Index.Writer(path, run.Name)
		if len(run.closed) < len(run.Rotated) && c != nil && c.State().MayRun() {
			d.usage.Droppable = append(d.usage.Droppable, retention.FileOf(run.Rotated[len(run.closed)]))
		}
	}
	return err
}

// archiveAccounts returns what only the archive has: the holds, or all the rest.
func (l *ledger) archiveAccounts(held bool) (accounts []retention.Account) {
	for container, a := range l.pruner.Archived() {
		usage := a.Held
		if !held {
			usage = retention.Usage{Bytes: a.Runs.Bytes + a.FloodStarts.Bytes, Droppable: inDropOrder(a.Runs.Droppable, nil, a.FloodStarts.Droppable)}
		}
		accounts = append(accounts, retention.Account{Payer: retention.Payer{Container: container, Held: held}, Usage: usage})
	}
	return accounts
}

// accounts returns all usage, in podLogsDir and in the archive, of the namespaces that are wanted.
func (l *ledger) accounts(wanted func(namespace string) bool) (accounts []retention.Account) {
	add := func(payer retention.Payer, usage retention.Usage) {
		if usage.Bytes > 0 && wanted(payer.Container.Pod.Namespace) {
			accounts = append(accounts, retention.Account{Payer: payer, Usage: usage})
		}
	}
	archived := l.pruner.Archived()
	for container, d := range l.present {
		add(retention.Payer{Container: container}, ordinary(archived[container], d.usage))
	}
	for container, a := range archived {
		add(retention.Payer{Container: container, Held: true}, a.Held)
		if l.present[container] == nil {
			add(retention.Payer{Container: container}, ordinary(a, retention.Usage{}))
		}
	}
	return accounts
}

// ordinary returns a container's usage but for its holds, given that of podLogsDir.
func ordinary(a prune.Archived, present retention.Usage) retention.Usage {
	present.Bytes += a.Runs.Bytes + a.FloodStarts.Bytes
	floodStarts := slices.Clone(a.FloodStarts.Droppable)
	for i := range floodStarts {
		floodStarts[i].ArchivedAt = time.Time{} // They do not go before other containers' history.
	}
	present.Droppable = inDropOrder(a.Runs.Droppable, present.Droppable, floodStarts)
	return present
}

func everyNamespace(string) bool { return true }

// namespaceBytes returns what each namespace's logs take.
func (l *ledger) namespaceBytes() map[string]int64 {
	bytes := map[string]int64{}
	for container, d := range l.present {
		bytes[container.Pod.Namespace] += d.usage.Bytes
	}
	for container, a := range l.pruner.Archived() {
		bytes[container.Pod.Namespace] += a.Bytes()
	}
	return bytes
}
