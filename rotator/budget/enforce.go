package budget

import (
	"errors"
	"fmt"
	"time"

	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// closesWithin is how soon after a rotation a healthy reader closes the old file.
const closesWithin = 10 * time.Second

// limit is one that containers share.
type limit struct {
	reason retention.Reason
	// purpose ends the notice to a pod that loses lines. Without one, there is no notice.
	purpose     string
	onlyArchive bool
	// needsSpace is true if only blocks that the filesystem gets back count.
	needsSpace bool
	// trims is true if there is room for the copy that trimming a joined file makes.
	trims bool
	// countsFiles is true if its accounts and cuts are in files, and not in bytes.
	countsFiles bool
}

var (
	archiveMaxSize   = limit{reason: retention.ArchiveMaxSize, onlyArchive: true}
	nodeMaxSize      = limit{reason: retention.NodeMaxSize, purpose: "to meet the node's nodeLogMaxSize", trims: true}
	nodeMinFree      = limit{reason: retention.NodeMinFree, purpose: "to meet the node's nodeLogMinFree", needsSpace: true}
	diskPressure     = limit{reason: retention.DiskPressure, purpose: "so that the kubelet evicts no pod for want of disk space", onlyArchive: true, needsSpace: true}
	namespaceMaxSize = limit{reason: retention.NamespaceMaxSize, purpose: "to meet the namespace's namespaceLogMaxSize", trims: true}
	diskFull         = limit{reason: retention.DiskFull, purpose: "because the disk was too full to rotate a log", needsSpace: true}
)

// inFiles returns the same limit for inodes.
func (l limit) inFiles() limit {
	l.countsFiles = true
	return l
}

// count turns accounts into the limit's unit.
func (l limit) count(accounts []retention.Account) []retention.Account {
	if l.countsFiles {
		for i := range accounts {
			accounts[i] = accounts[i].InFiles()
		}
	}
	return accounts
}

func (l limit) plan(accounts []retention.Account, excess int64) (cuts []retention.Cut, reachable bool) {
	if l.onlyArchive {
		return retention.PlanArchive(accounts, excess, time.Now())
	}
	return retention.PlanBudget(accounts, excess)
}

// enforcement carries out the planner's cuts, and gathers how that went.
type enforcement struct {
	*Budget
	settings *tracker.Settings

	failures, outOfReach error
	moreSoon             bool
	// undone is what the cuts would drop but for ObserveOnly.
	undone int64
}

func (e *enforcement) note(err error) {
	if errors.Is(err, errMoreSoon) || errors.Is(err, logdir.ErrStillWritten) || errors.Is(err, logdir.ErrChanged) {
		e.moreSoon = true
	} else {
		e.failures = errors.Join(e.failures, err)
	}
}

// enforce frees excess bytes, and reports whether that is within reach.
func (e *enforcement) enforce(accounts []retention.Account, excess int64, l limit) bool {
	for excess > 0 {
		cuts, reachable := l.plan(accounts, excess)
		if e.settings.ObserveOnly {
			e.observe(cuts, l)
			return reachable
		}
		// A container whose files a reader holds open is set aside, and the rest planned again.
		blocked, freed := e.cutUntilBlocked(cuts, l)
		if blocked < 0 {
			return reachable
		}
		excess -= freed
		accounts = e.without(accounts, cuts[:blocked+1])
	}
	return true
}

func (e *enforcement) observe(cuts []retention.Cut, l limit) {
	if l.countsFiles {
		return
	}
	var bytes int64
	for _, cut := range cuts {
		bytes += cut.Bytes
	}
	e.undone = max(e.undone, bytes)
}

// without returns the accounts that are left once the cuts are made, and the last cut's container is set aside.
func (e *enforcement) without(accounts []retention.Account, cuts []retention.Cut) []retention.Account {
	for i := range accounts {
		for _, cut := range cuts {
			if cut.Payer == accounts[i].Payer {
				accounts[i] = accounts[i].After(cut)
			}
		}
		// Its bytes still weigh on its namespace.
		if accounts[i].Payer == cuts[len(cuts)-1].Payer {
			accounts[i].Droppable, accounts[i].Rotatable = nil, 0
		}
	}
	return accounts
}

// cutUntilBlocked returns the index of the first cut that open files made impossible, or -1.
func (e *enforcement) cutUntilBlocked(cuts []retention.Cut, l limit) (blocked int, freed int64) {
	for i, cut := range cuts {
		files, err := e.listFiles(cut.Payer, l.onlyArchive)
		e.note(err)
		if !l.needsSpace {
			// A file that was compressed since the plan has freed its bytes already, and no other should go for them.
			files = files[:min(len(files), cut.Files)]
		}
		want := logdir.Space{Bytes: cut.Bytes}
		if l.countsFiles {
			want = logdir.Space{Files: int(cut.Bytes)}
		}
		victims, left := choose(files, want, l.needsSpace)
		short := left.Bytes + int64(left.Files)
		if last := len(victims) - 1; l.trims && last >= 0 && short == 0 {
			victims[last].spare = cut.Spare
		}
		e.drop(cut.Payer, victims, l)
		freed += cut.Bytes - short
		rest := files[len(victims):]
		switch {
		case short > 0 && len(rest) > 0 && time.Since(rest[0].Best().Changed) > closesWithin:
			return i, freed
		case short > 0:
			freed += short // The file is about to be closed, and others should not pay meanwhile.
			e.note(errMoreSoon)
		case cut.Rotate:
			freed += e.rotate(cut.Container)
		}
	}
	return -1, freed
}

// choose returns the oldest files that free want, and what they leave short. With needsSpace, a file that
// a reader holds open counts for nothing, and goes only on the way to a newer one that is closed.
func choose(files []file, want logdir.Space, needsSpace bool) (victims []file, short logdir.Space) {
	for i, f := range files {
		if want == (logdir.Space{}) {
			break
		}
		if needsSpace && f.isOpen() {
			continue
		}
		victims = files[:i+1]
		want = logdir.Space{Bytes: max(want.Bytes-f.takes.Bytes, 0), Files: max(want.Files-f.takes.Files, 0)}
	}
	return victims, want
}

// free drops a container's oldest files for a full disk, but for the newest keep, and returns what is still short.
func (e *enforcement) free(payer retention.Payer, want logdir.Space, keep int) logdir.Space {
	if payer == (retention.Payer{}) {
		return want
	}
	files, err := e.listFiles(payer, false)
	e.note(err)
	victims, short := choose(files[:max(len(files)-keep, 0)], want, true)
	e.drop(payer, victims, diskFull)
	return short
}

func (e *enforcement) drop(payer retention.Payer, victims []file, l limit) {
	container := payer.Container
	var bytes int64
	for _, victim := range victims {
		dropped, err := victim.drop(e.pruner, l.reason)
		bytes += dropped
		if err != nil {
			e.note(err)
			break
		}
	}
	if store := e.settings.Archive; store != nil {
		runs, err := e.pruner.Recount(store, container)
		e.note(err)
		// The directories were counted with their last files, and the next check must find them gone.
		for _, run := range runs {
			if run.Kind != archive.Open && len(run.Files()) == 0 {
				e.note(store.RemoveIfEmpty(run))
			}
		}
	}
	if bytes == 0 {
		return
	}
	for _, c := range e.node.Index.In(container.Dir()) {
		e.node.PruneAfter(c, 50*time.Millisecond) // The directory's watch may ask too, and one listing does for both.
	}
	e.node.PruneArchive(container.Dir())
	if l.purpose == "" {
		return
	}
	reason, what := telemetry.LogsDropped, "logs"
	if payer.Held {
		reason, what = telemetry.LogHoldFailed, "held logs"
	} else if l.onlyArchive {
		what = "archived logs"
	}
	e.node.Report.Log.Warn("dropping a container's oldest "+what+" "+l.purpose, "container", container.String())
	e.node.Report.Notify(container.Pod, reason,
		fmt.Sprintf("dropped the oldest %s of container %s's %s %s", units.Size(bytes).Rounded(), container.Name, what, l.purpose))
}

// rotate asks for a container's live file to be rotated, and returns its size.
func (e *enforcement) rotate(container logdir.Container) (bytes int64) {
	for _, c := range e.node.Index.In(container.Dir()) {
		if state := c.State(); state.MayRun() {
			bytes += state.Live.Size
			if c.Force(telemetry.TriggerBudget, state.Live.Inode) {
				e.node.Queues.Monitor.Wake(c)
			}
		}
	}
	e.note(errMoreSoon)
	return bytes
}
