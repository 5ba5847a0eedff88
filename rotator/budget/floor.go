package budget

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

const (
	// imagesInterval is how often the runtime is asked for its unused images while the disk is short, and how long it may take.
	imagesInterval = 2 * time.Second
	// imagesPatience is longer than a runtime takes to restart.
	imagesPatience = 30 * time.Second
	// bytesPerImageInode is on the high side, so that unused images free at least the inodes that are expected.
	bytesPerImageInode = 64 << 10
)

// holdFloors keeps nodeLogMinFree, and then has the archive give way before the kubelet evicts pods.
func (e *enforcement) holdFloors(ctx context.Context) {
	minFree := config.Floor{Bytes: e.settings.NodeMinFree}
	if e.settings.AutoMinFree {
		minFree = e.settings.Eviction
	}
	needed := e.shortfall(ctx, minFree)
	reachable := e.holdNodeMinFree(needed)
	if e.settings.AutoMinFree && reachable && needed != (logdir.Space{}) {
		return
	}
	var short logdir.Space
	if e.guardsArchive() {
		short = e.shortfall(ctx, e.settings.Eviction)
	}
	if short == (logdir.Space{}) {
		e.note(e.pruner.Relink())
		return
	}
	e.verifyArchive()
	linked, unlinkedBytes := e.finishedRuns()
	bytes := e.dropArchived(short.Bytes-unlinkedBytes, diskPressure, false)
	bytes = e.withhold(linked, bytes)
	e.dropArchived(bytes, diskPressure, true)

	files := e.dropArchived(int64(short.Files), diskPressure.inFiles(), false)
	e.dropArchived(files, diskPressure.inFiles(), true)
}

// guardsArchive reports whether there is an archive that could get a pod evicted.
func (e *enforcement) guardsArchive() bool {
	return e.settings.Archive != nil && e.settings.Eviction != (config.Floor{})
}

// dropArchived drops holds, or the rest of what only the archive has, and returns the excess that those cannot free.
func (e *enforcement) dropArchived(excess int64, l limit, held bool) int64 {
	if excess <= 0 {
		return 0
	}
	accounts := l.count(e.ledger.archiveAccounts(held))
	freeable := retention.Freeable(accounts)
	e.enforce(accounts, min(excess, freeable), l)
	return excess - freeable
}

// holdNodeMinFree reports whether the floor is within reach.
func (e *enforcement) holdNodeMinFree(short logdir.Space) bool {
	if short == (logdir.Space{}) {
		return true
	}
	_, err := e.ledger.refresh(checkInterval)
	e.note(err)
	e.verifyArchive()
	defer e.floods.ReleaseUnlinked() // A file that is dropped now may be among them.
	accounts := e.ledger.accounts(everyNamespace)
	if e.settings.AutoMinFree {
		accounts = slices.DeleteFunc(accounts, func(a retention.Account) bool { return a.Held }) // They give way last of all.
	}
	if short.Bytes > 0 {
		reachable := e.enforce(accounts, short.Bytes, nodeMinFree)
		if !reachable {
			e.outOfReach = fmt.Errorf("nodeLogMinFree cannot be met by dropping logs: %s were missing. Something else fills the disk, "+
				"or readers hold the files open", units.Size(short.Bytes).Rounded())
		}
		return reachable
	}
	// Nothing is dropped in vain: logs have few inodes, and it is seldom they that take the rest.
	l := nodeMinFree.inFiles()
	accounts = l.count(accounts)
	reachable := int64(short.Files) <= retention.Freeable(accounts) && e.enforce(accounts, int64(short.Files), l)
	if !reachable {
		e.outOfReach = errors.New("nodeLogMinFree cannot be met by dropping logs: something else takes the disk's inodes")
	}
	return reachable
}

// shortfall returns what must be freed for a floor.
func (e *enforcement) shortfall(ctx context.Context, floor config.Floor) logdir.Space {
	if floor == (config.Floor{}) || e.below(floor, 0) == (logdir.Space{}) {
		return logdir.Space{}
	}
	// The kubelet removes unused images before it evicts a pod, but only once the disk has reached its threshold.
	// Logs that kept the disk above that would all go before any image did.
	var images int64
	if floor.SharesImages {
		var known bool
		if images, known = e.images.unused(ctx, e.node.Report); !known || e.below(floor, images) == (logdir.Space{}) {
			return logdir.Space{}
		}
	}
	e.floods.ReleaseUnlinked()
	return e.below(floor, images)
}

// below returns how far the disk would be below a floor without that many bytes of images.
func (e *enforcement) below(floor config.Floor, images int64) (short logdir.Space) {
	size, free, err := e.node.Logs.Space()
	if err != nil {
		e.note(logdir.IgnoreGone(err))
		return short
	}
	spare := free + images - floor.Bytes.Of(size)
	e.untilCheck.Store(min(max(e.untilCheck.Load(), 1), max(spare, smallestStep)))
	short.Bytes = max(-spare, 0)
	if inodes, limited := e.node.Logs.FreeInodes(); limited {
		short.Files = int(max(floor.Inodes-inodes-images/bytesPerImageInode, 0))
	}
	return short
}

// images remembers what the runtime last said of its unused images. Budget.mu guards it.
type images struct {
	runtime *cri.Client
	askedAt time.Time
	bytes   int64
	answers telemetry.Condition
}

// unused is not known at first while the runtime fails to answer. After that it is zero.
func (i *images) unused(ctx context.Context, report telemetry.Reporter) (bytes int64, known bool) {
	if time.Since(i.askedAt) >= imagesInterval {
		ctx, cancel := context.WithTimeout(ctx, imagesInterval)
		defer cancel()
		var err error
		if i.bytes, err = i.runtime.UnusedImageBytes(ctx); err != nil {
			report.Fail(telemetry.Budget, fmt.Errorf("list the unused images: %w", err))
		}
		i.askedAt = time.Now()
		i.answers.Set(err)
	}
	return i.bytes, i.answers.FailedFor(0) == nil || i.answers.FailedFor(imagesPatience) != nil
}
