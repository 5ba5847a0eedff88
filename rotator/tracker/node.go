package tracker

import (
	"sync/atomic"
	"time"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/queue"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

// removalPause lets the kubelet finish removing a directory.
const removalPause = 500 * time.Millisecond

// Node is what all the rotator's parts share.
type Node struct {
	Logs     logdir.Root
	Index    Index
	Settings atomic.Pointer[Settings]
	Report   telemetry.Reporter
	Queues   Queues
	// Freed counts the bytes of the files that the agent has removed.
	Freed atomic.Int64
}

// Settings are never changed once stored.
type Settings struct {
	config.Rotation
	// Archive is nil when that is off for every namespace.
	Archive *archive.Store
}

// Archives reports whether a namespace's logs go to the archive.
func (s *Settings) Archives(namespace string) bool {
	return s.Archive != nil && !s.ObserveOnly && s.For(namespace).ArchiveTTL > 0
}

// Queues are the only way back to a part that the caller does not import. Each part enters its own when it is made.
type Queues struct {
	Monitor interface{ Wake(*Container) }
	Prune   *queue.Queue[Target]
	Hold    *queue.Queue[*Container]
	Budget  *queue.Queue[struct{}]
	Upload  Uploader
}

// Uploader is what the other parts need of the upload to the bucket.
type Uploader interface {
	Wake(*Container)
	Held(logdir.Container)
	Spooled() int64
	Dropping(id logdir.RunID, dir *logdir.Dir, stem string, bytes int64)
	Deflated(c *Container, dir *logdir.Dir, file logdir.File, level int) []logdir.Deflated
}

// Target is what is to be pruned: one run in podLogsDir, or all that the archive has below a directory.
type Target struct {
	Run *Container
	// Archived is a container's directory, or a pod's.
	Archived string
}

// Prune queues a run for pruning.
func (n *Node) Prune(c *Container) { n.Queues.Prune.Add(Target{Run: c}) }

// PruneAfter is Prune after a delay.
func (n *Node) PruneAfter(c *Container, delay time.Duration) {
	n.Queues.Prune.AddAfter(Target{Run: c}, delay)
}

// SchedulePrune sets the timer for a run's next pruning. A timer cannot be taken
// back and would outlive the container, so a distant one waits for a later call.
func (n *Node) SchedulePrune(c *Container) {
	at := c.State().History.PruneAt
	if wait := time.Until(at); !at.IsZero() && wait <= n.Settings.Load().MonitorInterval {
		n.PruneAfter(c, wait)
	}
}

// PruneArchive queues what the archive has of a pod's or a container's directory, after a change to either.
func (n *Node) PruneArchive(dir string) {
	if n.Settings.Load().Archive != nil {
		n.Queues.Prune.AddAfter(Target{Archived: dir}, removalPause)
	}
}

// CheckBudget asks for a check of the shared limits soon. Many requests share one.
func (n *Node) CheckBudget() { n.Queues.Budget.AddAfter(struct{}{}, 100*time.Millisecond) }

// changed queues a container that is new or gone, or has a new state or new limits.
func (n *Node) changed(c *Container) {
	n.Queues.Monitor.Wake(c)
	n.Prune(c)
	n.Queues.Hold.Add(c)
	n.Queues.Upload.Wake(c)
}
