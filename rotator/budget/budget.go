// Package budget holds the limits that containers share: the node's budget, a namespace's, the archive's, and a full disk.
package budget

import (
	"cmp"
	"context"
	"errors"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/queue"
	"github.com/sweepd/sweepd/rotator/prune"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/snapshot"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	checkInterval = time.Second
	retryPause    = 100 * time.Millisecond
	// The budget is checked ahead of time when logs have grown by a step, which is within these bounds.
	largestStep  = 8 << 20
	smallestStep = 256 << 10
	// verifyInterval bounds the cost of checking the ledger's archive part before dropping.
	verifyInterval = 10 * time.Second
)

// errMoreSoon means that a file must be rotated or closed before it can go.
var errMoreSoon = errors.New("more is to be dropped shortly")

// Budget has one worker.
type Budget struct {
	*queue.Queue[struct{}]
	node   *tracker.Node
	pruner *prune.Pruner
	floods *snapshot.Floods
	ledger ledger
	images images
	unmet  telemetry.Condition
	// untilCheck is how much more the logs may grow before the next check.
	untilCheck atomic.Int64
	wouldDrop  atomic.Int64

	// mu keeps two from dropping for the same shortfall.
	mu         sync.Mutex
	verifiedAt time.Time
}

// New returns a Budget. The caller must call Run.
func New(node *tracker.Node, runtime *cri.Client, pruner *prune.Pruner, floods *snapshot.Floods) *Budget {
	b := &Budget{node: node, pruner: pruner, floods: floods, images: images{runtime: runtime}}
	b.ledger = ledger{node: node, pruner: pruner, present: map[logdir.Container]*directory{}}
	b.Queue = queue.New(queue.Options[struct{}]{
		Name: string(telemetry.Budget), Handle: b.check, MaxRetryDelay: checkInterval,
		OnError: func(_ struct{}, err error) { node.Report.Fail(telemetry.Budget, err) },
	})
	node.Queues.Budget = b.Queue
	return b
}

// Unmet returns an error while dropping logs cannot meet the node's budget.
func (b *Budget) Unmet() error { return b.unmet.FailedFor(0) }

// WouldDrop returns what the last check left undone, because the agent only observes.
func (b *Budget) WouldDrop() int64 { return b.wouldDrop.Load() }

// Grew notes that the logs have grown.
func (b *Budget) Grew(bytes int64) {
	if left := b.untilCheck.Add(-bytes); left <= 0 && left+bytes > 0 {
		b.Add(struct{}{})
	}
}

func (b *Budget) check(ctx context.Context, _ struct{}) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.node.Settings.Load()
	// What should go first may be in the part that is still unread. The scan asks for a check when it ends.
	if !b.pruner.HasCounted(s.Archive) {
		return nil
	}
	e := enforcement{Budget: b, settings: s}
	perNamespace := smallestNamespaceBudget(s)
	hasFloor := s.NodeMinFree != (config.Threshold{}) || s.AutoMinFree || e.guardsArchive()
	if s.NodeMaxSize > 0 || hasFloor || perNamespace > 0 {
		b.untilCheck.Store(min(stepFor(s.NodeMaxSize), stepFor(perNamespace)))
		b.AddAfter(struct{}{}, checkInterval)
	}

	e.holdArchiveMaxSize()
	e.holdNamespaceMaxSize()
	e.holdNodeMaxSize()
	e.holdFloors(ctx)

	b.wouldDrop.Store(e.undone)
	b.unmet.Set(e.outOfReach)
	if e.outOfReach != nil {
		b.node.Report.Log.Warn("over the node's log budget", "err", e.outOfReach)
	}
	if e.moreSoon {
		b.AddAfter(struct{}{}, retryPause)
	}
	return e.failures
}

// stepFor returns by how much logs may grow before a budget of that size, if any, is checked again.
func stepFor(budget int64) int64 { return min(largestStep, max(cmp.Or(budget/50, largestStep), 1)) }

// MakeRoom frees part of a full disk, so that a container's log can be rotated. It takes that container's
// oldest files first, and then, unless onlyOwn is set, those of the heaviest others but for their newest.
func (b *Budget) MakeRoom(c *tracker.Container, short logdir.Space, onlyOwn bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.floods.ReleaseUnlinked()
	e := enforcement{Budget: b, settings: b.node.Settings.Load()}
	own, _ := logdir.ParseContainer(c.Dir)
	short = e.free(retention.Payer{Container: own}, short, 0)
	if onlyOwn || short == (logdir.Space{}) {
		return e.failures
	}
	_, err := b.ledger.refresh(0)
	e.note(err)
	var others []retention.Account
	for _, account := range b.ledger.accounts(everyNamespace) {
		if account = account.WithoutNewest(); (account.Container != own || account.Held) && account.Freeable() > 0 {
			others = append(others, account)
		}
	}
	sort.Slice(others, func(i, j int) bool { return others[i].PaysBefore(&others[j]) })
	for _, account := range others {
		if short = e.free(account.Payer, short, 1); short == (logdir.Space{}) {
			break
		}
	}
	return e.failures
}
