package readers

import (
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/catchup"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// log is what is known of the readers of one container's run.
type log struct {
	container *tracker.Container
	// due is when the next look is, or zero.
	due time.Time
	// restored is true once the first look, which takes in what the last agent left, is over.
	restored bool
	// live is the live file as it was last seen.
	live       logdir.File
	hasWritten bool
	// unwatchedUntil is when the live file got its watch, until a search has shown who opened it before.
	unwatchedUntil time.Time

	watch   watch
	firedAt time.Time
	// openedAt is when somebody unknown opened it, until a search is made. unexplainedLooks counts those in a row.
	openedAt, searchedAt time.Time
	unexplainedLooks     int
	// unreadSince is from when on no unknown reader has read it. readByStranger is true if one has read the live file.
	unreadSince    time.Time
	readByStranger bool
	hidden         hiddenReader

	followers []*follower
	// files has the live file last, after those that a follower has yet to settle. It is empty without followers.
	files []*file
	// rotatingAt is when the agent last began a rotation.
	rotatingAt time.Time
	// newestStart is the time of the first record of the newest file that has one.
	newestStart        time.Time
	leftToKubeletUntil time.Time
	// kubeletDueAt is when the file with that inode was found at the kubelet's limit.
	kubeletDueAt    time.Time
	kubeletDueInode uint64

	// backlog is nil until what the last agent left is taken in.
	// It belongs to the look, which uses it without the lock. owed, owedFrom and catchUp tell the others of it.
	backlog  *catchup.Backlog
	owed     int64
	owedFrom time.Time
	catchUp  catchUpFile

	missed    []*missedLines
	announced announcements
	savedAt   time.Time
	unsaved   bool
}

// follower is one reader of one log.
type follower struct {
	reader *reader
	// process is the last that was seen with one of the log's files, and lastID identifies it across agents.
	process *process
	lastID  processID
	// isNew is true until the files from before its arrival are accounted for.
	isNew bool
	// firstFile is the start of the oldest file that was tracked at its arrival.
	firstFile time.Time
	// compressedUnread are lines that it may read from compressed files, and skippedAt is when it last restarted at the end of each.
	compressedUnread []catchup.Range
	skippedAt        time.Time
	// wasOwed is true if it took catch-up files at the last look.
	wasOwed bool
	// attached is true if it has the live file open, and openAt is when it last had any file open.
	attached, wasAttached bool
	openAt                time.Time
	// lastOffset is its offset in the newest file that it had open.
	lastOffset int64
	// behindSince is since when it has not caught up, and stuckSince since when it has not moved either.
	behindSince, stuckSince time.Time
	// farBehindAt is when it was last seen over viewerLag behind.
	farBehindAt time.Time
	moved       bool
	catchUp     catchUpProgress
}

// file is the live file, or one that was.
type file struct {
	// pin is nil if it was compressed before this agent knew of it.
	pin      *logdir.Pin
	identity logdir.Identity
	// start is the time of its first record, or zero while it is empty.
	start, modified time.Time
	size            int64
	// earlierSize is its size at the sample before.
	earlierSize int64
	// liveAt is when it was first seen with lines, and leftAt when it was first seen without the live name.
	liveAt, leftAt time.Time
	// followsRotation is true if the followers knew the file before it, and so show how soon they find a new one.
	followsRotation bool
	// closed is true once the runtime has closed it.
	closed   bool
	progress map[*follower]*progress
}

// span is the bytes from From up to To.
type span struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// progress is how far one follower is in one file.
type progress struct {
	offset int64
	// safeOffset is an earlier offset, up to which its lines would outlast the process.
	safeOffset         int64
	movedAt, sampledAt time.Time
	// skipped are the parts before offset that it has not read and will not.
	skipped []span
	// doubt is a part that a restarted process has passed, by reading or by seeking.
	doubt *doubt
	// movedBy is the process that was last seen to move.
	movedBy *process

	openedAt time.Time
	isOpen   bool
	// number is that of its descriptor at the last sample, or zero unless it had just one.
	number int
	// readAtRotation is all that its process had read when the agent began to rotate a file that it had not opened.
	readAtRotation int64
	// copies have its last offset if it closes the file or exits. They are held while it moves, and from just before a rotation on.
	copies []descriptor
	// presumedRead is true if the file was rotated while no agent ran, and the follower was keeping up.
	presumedRead bool
	// ifClosed is what the last agent's note implies, should the first sample find this rotated file closed.
	ifClosed unseenEnd
	// isOpenRotated is true if it was seen open after its rotation, so that the copies will have its last offset.
	isOpenRotated bool
	done          bool
}

func (l *log) unexplained() bool { return !l.openedAt.IsZero() }

func (l *log) needsSearch() bool { return !l.unwatchedUntil.IsZero() }

// hasBegunRotating reports whether the agent has begun a rotation since the file got its first lines.
func (l *log) hasBegunRotating(f *file) bool { return !l.rotatingAt.Before(f.liveAt) }

// awaitsReturn reports whether a collector's process has ended, and no other has taken its place.
func (l *log) awaitsReturn() bool {
	return slices.ContainsFunc(l.followers, func(f *follower) bool { return !f.reader.kind.viewer && !f.process.isAlive() })
}

// isAttended reports whether it has followers, and each has the live file open.
func (l *log) isAttended() bool {
	return len(l.followers) > 0 && !slices.ContainsFunc(l.followers, func(f *follower) bool { return !f.attached })
}

func (l *log) followerOf(reader *reader) *follower {
	at := slices.IndexFunc(l.followers, func(f *follower) bool { return f.reader == reader })
	if at < 0 {
		return nil
	}
	return l.followers[at]
}

// liveFile returns nil if there is none, or nobody follows it.
func (l *log) liveFile() *file {
	if last := len(l.files) - 1; last >= 0 && !l.files[last].hasLeft() {
		return l.files[last]
	}
	return nil
}

// unread returns the bytes that a follower has yet to read in the files themselves.
func (l *log) unread(f *follower) (bytes int64) {
	for _, file := range l.files {
		bytes += max(file.size-file.progressOf(f).offset, 0)
	}
	return bytes
}

func (l *log) releaseFiles() {
	for _, f := range l.files {
		f.release()
	}
	l.files = nil
}

func (f *file) hasLeft() bool { return !f.leftAt.IsZero() }

func (f *file) progressOf(who *follower) *progress {
	if f.progress == nil {
		f.progress = map[*follower]*progress{}
	}
	if f.progress[who] == nil {
		f.progress[who] = &progress{}
	}
	return f.progress[who]
}

// isAtRest reports whether nothing about the live file will change before it grows.
func (f *file) isAtRest() bool {
	for _, p := range f.progress {
		if p.safeOffset < f.size || p.doubt != nil || len(p.skipped) > 0 || len(p.copies) > 0 {
			return false
		}
	}
	return !f.hasLeft()
}

func (f *file) release() {
	for _, p := range f.progress {
		p.releaseCopies()
	}
	if f.pin != nil {
		f.pin.Release()
	}
}

func (p *progress) releaseCopies() {
	for _, held := range p.copies {
		held.close()
	}
	p.copies = nil
}

// finish ends a follower's reading of a file, wherever it has got to.
func (p *progress) finish(size int64) {
	if p.offset < size && !p.presumedRead {
		p.skipped = append(p.skipped, span{From: p.offset, To: size})
	}
	p.offset, p.done = max(p.offset, size), true
	p.releaseCopies()
}
