package upload

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	// lingerTime is how long a run without files is remembered, for the last changes to its pod's record.
	lingerTime = time.Minute
	// These bound the pause between two looks for an ended run's files.
	firstListing, lastListing = 20 * time.Second, 10 * time.Minute
)

// runKey names a run, or a hold's copy of one.
type runKey struct {
	logdir.RunID
	// held is the copy's directory in the archive. A hold that is extended gets another, and so is sent again.
	held string
}

func (k runKey) isHold() bool { return k.held != "" }

// position is how far a run has come. It is a stored format.
type position struct {
	// At is the first byte to pack, unless Whole says that its rotation has no more.
	At    bucket.Place `json:"at"`
	Whole bool         `json:"whole,omitempty"`
	// After and Gap are for the next member.
	After bucket.Place `json:"after"`
	Gap   bool         `json:"gap,omitempty"`
	// Last is the time of the last record that was packed.
	Last  time.Time `json:"last,omitzero"`
	Ended bool      `json:"ended,omitempty"`
}

// sizes are bytes of a run's rotations, by their Place.File.
type sizes map[int64]int64

// sum leaves out the rotations that have no bytes.
func sum(parts ...sizes) sizes {
	all := sizes{}
	for _, part := range parts {
		for file, size := range part {
			if size > 0 {
				all[file] += size
			}
		}
	}
	return all
}

// run is what the loop knows of one runKey.
type run struct {
	runKey
	// container is nil if the runtime has none. archived is then how the archive describes it, if at all.
	container *tracker.Container
	archived  archive.Run

	// packed is in the open batch, sealed in the one being sent, and sent in the bucket. The bytes lie between them.
	packed, sealed, sent position
	inOpen, inSealed     sizes
	// unpacked is what each rotation had left at the last look.
	unpacked sizes
	// missedFile is the newest rotation that went with bytes left.
	missedFile int64

	// live keeps the last lines within reach: the kubelet may remove a log before anybody has told of the exit.
	live *logdir.Pin
	// seen is the live file as of the last look. isPacked is true if that left nothing to do.
	seen          logdir.File
	isPacked      bool
	recordChanged bool
	// retryPause is zero unless the last look has to be repeated, at retryAt.
	retryPause time.Duration
	retryAt    time.Time
	// listedAt is when an ended run's files were last looked for, and goneAt when it was found to have none.
	listedAt, goneAt time.Time
	listingPause     time.Duration
	missed           missedLines
}

func (l *loop) runOf(key runKey) *run {
	if l.runs[key] == nil {
		l.runs[key] = &run{runKey: key, unpacked: sizes{}}
	}
	return l.runs[key]
}

// track returns nil for a log outside the kubelet's layout, which no pod could be asked for.
func (l *loop) track(c *tracker.Container) *run {
	id, inPod := logdir.ParseRun(c.File)
	if !inPod {
		return nil
	}
	r := l.runOf(runKey{RunID: id})
	if r.container == nil || r.container != c && !c.CreatedAt.Before(r.container.CreatedAt) {
		r.container, r.isPacked = c, false
		c.SetSentUntil(r.sent.Last)
		l.pinAtOnce(r)
	}
	return r
}

// trackNewcomers is for the time in which a run's backlog is packed. A short pod can come and go meanwhile.
func (l *loop) trackNewcomers(packing *run) {
	for _, c := range l.waitingContainers() {
		if c.File != packing.Path() {
			l.track(c)
		}
	}
}

// scan finds the runs that no container stands for: those that ended while there was no agent or no bucket, and holds.
func (l *loop) scan() {
	l.scanAt = time.Time{}
	present, err := l.node.Logs.Containers(nil)
	l.fail(err)
	for _, container := range present {
		runs, err := l.node.Logs.Runs(container.Dir())
		l.fail(err)
		for _, files := range runs {
			attempt, _ := logdir.Attempt(files.Name)
			l.runOf(runKey{RunID: logdir.RunID{Container: container, Attempt: attempt}})
		}
	}
	if l.settings.Archive == nil {
		return
	}
	archived, err := l.settings.Archive.Root.Containers(nil)
	l.fail(err)
	for _, container := range archived {
		l.findArchived(container)
	}
}

func (l *loop) findArchived(container logdir.Container) {
	if l.settings.Archive == nil {
		return
	}
	runs, err := l.settings.Archive.Runs(container)
	l.fail(err)
	for _, found := range runs {
		key := runKey{RunID: logdir.RunID{Container: container, Attempt: found.Attempt}}
		if found.Kind == archive.Held {
			key.held = found.Dir
		}
		if found.Kind != archive.FloodStart {
			found.Run = logdir.Run{} // Its files are listed when they are needed.
			r := l.runOf(key)
			r.archived = found
			r.isPacked = r.isPacked && !r.isHold() // It may have been listed while it was being copied.
		}
	}
}

func (l *loop) fail(err error) {
	if logdir.IgnoreGone(err) != nil {
		l.node.Report.BucketFailed(telemetry.BucketRead, err)
	}
}

// smallestFirst keeps a flood from filling every batch before the quiet containers get their turn.
func (l *loop) smallestFirst() []*run {
	backlog := func(r *run) (bytes int64) {
		for _, size := range r.unpacked {
			bytes += size
		}
		return bytes
	}
	return slices.SortedFunc(maps.Values(l.runs), func(a, b *run) int { return cmp.Compare(backlog(a), backlog(b)) })
}

// mayRun is false once the runtime or the API server has told of the run's end.
func (l *loop) mayRun(r *run) bool {
	if r.container == nil {
		return false
	}
	state := r.container.State()
	pod, _ := l.cluster.Record(r.Container.Pod)
	told := pod.Container(r.Container.Name).Run(r.Attempt)
	hasExited := told.ExitCode != nil && !told.Finished.Before(r.container.CreatedAt.Truncate(time.Second))
	return state.MayRun() && state.Phase != tracker.Gone && !hasExited
}

// maxAge returns the age limit of a run's lines from that time on, or zero.
func (l *loop) maxAge(r *run, from time.Time) time.Duration {
	if r.container == nil {
		return cmp.Or(l.ownMaxAge(r), l.settings.For(r.Container.Pod.Namespace).MaxAge)
	}
	state := r.container.State()
	if from.After(state.AskedAt) {
		return state.Asked.MaxAge
	}
	return state.Limits.MaxAge
}

// ownMaxAge returns the limit of the pod's annotation, which a copy shares with its run.
func (l *loop) ownMaxAge(r *run) time.Duration {
	original := l.runs[runKey{RunID: r.RunID}]
	switch {
	case original == nil:
		return r.archived.MaxAge
	case original.container != nil:
		return original.container.OwnMaxAge(l.settings)
	}
	return cmp.Or(r.archived.MaxAge, original.archived.MaxAge)
}

// commit follows the upload of a batch. It forgets a run of which nothing is left.
func (l *loop) commit(r *run) {
	if r.sent != r.sealed {
		r.sent, l.unsaved = r.sealed, true
		if c := r.container; c != nil {
			c.SetSentUntil(r.sent.Last)
			if c.State().History.Bytes > 0 {
				l.node.Prune(c)
			}
		}
	}
	r.inSealed = nil
	hasContainer := r.container != nil && r.container.State().Phase != tracker.Gone
	if !hasContainer && r.container != nil && r.isPacked && r.sent.Ended {
		// The run is remembered for as long as the archive has it, and its container is most of that memory.
		r.archived.MaxAge, r.container = l.ownMaxAge(r), nil
	}
	isLeft := r.goneAt.IsZero() || time.Since(r.goneAt) < lingerTime || r.packed != r.sent || r.missed.reason != ""
	if !hasContainer && (!isLeft || !l.settings.Uploads(r.Container.Pod.Namespace)) {
		r.pinLive(nil)
		l.takeDropped(r)
		delete(l.runs, r.runKey)
		l.unsaved = true
	}
}

// rewind takes back what the open batch had of the run. That counts as missed if its files are gone by now.
func (r *run) rewind() {
	if r.packed != r.sealed || len(r.inOpen) > 0 {
		r.packed, r.isPacked = r.sealed, false
		r.unpacked, r.inOpen = sum(r.unpacked, r.inOpen), nil
	}
}

// unsent returns what the run is known to have beyond the bucket.
func (r *run) unsent() sizes { return sum(r.unpacked, r.inOpen, r.inSealed) }
