// Package retention decides what becomes of log files: which are compressed, joined, trimmed or dropped. It is
// pure. PlanRun applies one run's limits, in podLogsDir or in the archive, and PlanBudget a limit that many share.
package retention

import (
	"slices"
	"time"

	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// Reason is the limit for which lines are dropped.
type Reason string

// The reasons. Their values are label values.
const (
	MaxFiles         Reason = "max_files"
	MaxAge           Reason = "max_age"
	MaxTotalSize     Reason = "max_total_size"
	NodeMaxSize      Reason = "node_max_size"
	NodeMinFree      Reason = "node_min_free"
	NamespaceMaxSize Reason = "namespace_max_size"
	DiskFull         Reason = "disk_full"
	ArchiveTTL       Reason = "archive_ttl"
	ArchiveMaxSize   Reason = "archive_max_size"
	DiskPressure     Reason = "disk_pressure"
)

// Reasons lists them all.
func Reasons() []Reason {
	return []Reason{MaxFiles, MaxAge, MaxTotalSize, NodeMaxSize, NodeMinFree, NamespaceMaxSize, DiskFull, ArchiveTTL, ArchiveMaxSize, DiskPressure}
}

// Run is all that decides what becomes of one run's files.
type Run struct {
	// Files has its rotated files oldest first, and OldestLine is the time of the first line in those.
	Files      logdir.Run
	OldestLine time.Time
	// A limit of zero is none.
	Limits limits.Limits
	// Expires is when an archived run's TTL ends; zero for never.
	Expires time.Time
	Now     time.Time

	// Writer is nil unless the container may still write.
	Writer *Writer
	// Rotating is true if the runtime may still be writing the newest rotated file.
	Rotating bool
	Reading  Reading
	Kubelet  KubeletHistory
	// UnsentFrom is from when on lines have yet to reach the bucket, or zero. They stay past the count, within the total.
	UnsentFrom time.Time

	Compression Compression
}

// Writer describes a running container.
type Writer struct {
	// Rate is in bytes a second.
	Rate float64
	// FirstWrite is when the live file got its first line, or zero.
	FirstWrite time.Time
}

// Reading is what a container's readers need.
type Reading struct {
	// Readers counts those that follow the log, whether or not they have the live file open.
	Readers int
	// Lagging is true while one has left lines unread for long.
	Lagging bool
	// AwaitsRead is true if a rotation must follow a read, for a reader that cannot be caught up.
	AwaitsRead bool
	// OnlyViewers is true if it has readers, and none is a collector.
	OnlyViewers bool
	// Unsure is true until the agent has read what the one before it knew.
	Unsure bool

	// Unfinished has the inodes of the files that a reader still needs plain.
	Unfinished []uint64
	// OwedFrom is no later than the start of the oldest file whose lines a collector is owed, or zero.
	OwedFrom time.Time
	// OutranksTotal is true if owed lines stay past the total, for as long as the kubelet would have kept them.
	OutranksTotal bool
	// CatchUpBytes is the room to leave for a catch-up file.
	CatchUpBytes int64
	// LeftToKubelet is true while the kubelet sets the pace. All that it would keep then stays, and its newest file plain.
	LeftToKubelet bool
	// WholeFiles is true for a reader of compressed files, which a join or a trim would confuse.
	WholeFiles bool
}

// PlansLike reports whether another Reading leads to the same plans.
func (r Reading) PlansLike(other Reading) bool {
	sameOwed := r.OwedFrom.Equal(other.OwedFrom) && r.OutranksTotal == other.OutranksTotal && r.CatchUpBytes <= other.CatchUpBytes
	sameFiles := r.LeftToKubelet == other.LeftToKubelet && r.WholeFiles == other.WholeFiles && slices.Equal(r.Unfinished, other.Unfinished)
	return sameOwed && sameFiles && r.Unsure == other.Unsure
}

// KubeletHistory is what the kubelet alone would have kept.
type KubeletHistory struct {
	// Since is the time of its oldest line. Zero means all, or unknown.
	Since time.Time
	// Loud is true if one of its files filled within LoudFill.
	Loud bool
}

// Compression says how files can be compressed.
type Compression struct {
	// On is false if it is turned off, or fails.
	On    bool
	Delay time.Duration
	// Until BacklogUntil, plain files that no agent had a chance to compress may pass the total.
	BacklogUntil time.Time
	// Unusable has the names of files that can be neither compressed nor joined.
	Unusable map[string]bool
}

// Plan is what to do with a run's files.
type Plan struct {
	Drop     []Drop
	Compress []Compress
	// Trim and Join may be nil.
	Trim *Trim
	Join *Join
	// Rotate is true if the live file must go, so that its lines can age out.
	Rotate bool
	// Next is when time alone will change the plan; zero for never.
	Next time.Time
}

// Drop deletes a rotated file.
type Drop struct {
	Segment logdir.Segment
	Reason  Reason
}

// Compress replaces a plain file with a compressed one.
type Compress struct {
	File logdir.File
	// WaitForReaders is true if it should stay plain while someone has it open.
	WaitForReaders bool
}

// Trim deletes the start of a joined file: at least Bytes, but only members that end before Before. Either may be zero.
type Trim struct {
	Segment logdir.Segment
	Bytes   int64
	Before  time.Time
	Reason  Reason
}

// Join appends a compressed file to the one before it.
type Join struct{ Older, Newer logdir.Segment }

// NeedsWorker reports whether the compression workers have something to do.
func (p Plan) NeedsWorker() bool { return len(p.Compress) > 0 || p.Trim != nil || p.Join != nil }

// Dropped returns the bytes that the plan drops.
func (p Plan) Dropped() (bytes int64) {
	for _, drop := range p.Drop {
		bytes += drop.Segment.Size()
	}
	return bytes
}
