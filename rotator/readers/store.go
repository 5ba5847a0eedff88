package readers

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/catchup"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	noteVersion = 1
	// noteLife is how long a note holds. By then a collector may have recovered by itself, or restarted.
	noteLife = 2 * time.Minute
)

// note is what one agent leaves the next about a log's collectors.
type note struct {
	Version   int             `json:"version"`
	At        time.Time       `json:"at"`
	Followers []notedFollower `json:"readers"`
}

type notedFollower struct {
	Name           string    `json:"name"`
	Command        string    `json:"command"`
	Since          time.Time `json:"since"`
	Process        processID `json:"process"`
	CatchUpProcess processID `json:"catchUpProcess,omitzero"`
	ReadsGzip      bool      `json:"readsGzip,omitempty"`
	IgnoresGzip    bool      `json:"ignoresGzip,omitempty"`
	IgnoresCatchUp bool      `json:"ignoresCatchUp,omitempty"`
	Quick          bool      `json:"quick,omitempty"`
	Lagging        bool      `json:"lagging,omitempty"`
	// FoundAt is set while it has not had the log open for long enough to count as a collector.
	FoundAt time.Time `json:"foundAt,omitzero"`
	// Files are those that it has not finished. Any file from Next on is new to it.
	Files []notedFile `json:"files,omitempty"`
	Next  time.Time   `json:"next"`
}

type notedFile struct {
	Start   time.Time `json:"start"`
	Offset  int64     `json:"offset"`
	Skipped []span    `json:"skipped,omitempty"`
	// Leaving is true if the agent had rotated it, or was about to.
	Leaving bool `json:"leaving,omitempty"`
	// Open is true if the collector had it open.
	Open bool `json:"open,omitempty"`
}

func (l *log) needsSaving(now time.Time) bool {
	isLagging := slices.ContainsFunc(l.followers, func(f *follower) bool { return !f.behindSince.IsZero() })
	return l.unsaved || isLagging && now.Sub(l.savedAt) > noteLife/8
}

func (r *Readers) save(l *log, dir *logdir.Dir, now time.Time) {
	l.unsaved = false
	if l.backlog == nil || r.node.Settings.Load().ObserveOnly {
		return
	}
	n := note{Version: noteVersion, At: now}
	for _, f := range l.followers {
		if (f.reader.established || f.process.isAlive()) && !f.reader.kind.viewer {
			n.Followers = append(n.Followers, l.noteFollower(f, now))
		}
	}
	if len(n.Followers) > 0 {
		content, _ := json.Marshal(n) // It has only plain fields.
		dir.SetReaders(l.container.Live, content)
		l.savedAt = now
	} else if !l.savedAt.IsZero() {
		dir.SetReaders(l.container.Live, nil)
		l.savedAt = time.Time{}
	}
}

func (l *log) noteFollower(f *follower, now time.Time) notedFollower {
	reader := f.reader
	noted := notedFollower{
		Name: reader.name, Command: reader.command, Since: reader.since, Process: f.lastID, CatchUpProcess: f.catchUp.process,
		ReadsGzip: reader.readsGzip, IgnoresGzip: reader.ignoresGzip, IgnoresCatchUp: reader.ignoresCatchUp, Quick: reader.quick && now.After(reader.unfitUntil),
		Lagging: !f.process.isAlive() || !f.stuckSince.IsZero() && now.Sub(f.stuckSince) > deliveryTime, Next: l.newestStart.Add(time.Nanosecond),
	}
	if !reader.established {
		noted.FoundAt = f.process.foundAt
	}
	for _, file := range l.files {
		p := file.progressOf(f)
		if file.start.IsZero() || p.presumedRead || p.done && len(p.skipped) == 0 {
			continue
		}
		offset := p.offset
		if p.doubt != nil {
			offset = p.doubt.From
		}
		isRotating := now.Sub(l.rotatingAt) < settlingTime || l.container.State().Phase == tracker.Rotating
		isLeaving := file.hasLeft() || isRotating && l.hasBegunRotating(file)
		noted.Files = append(noted.Files, notedFile{Start: file.start, Offset: offset, Skipped: p.skipped, Leaving: isLeaving, Open: p.isOpen})
	}
	return noted
}

// restore takes in what the last agent left. dir is nil if the directory is gone.
func (r *Readers) restore(l *log, dir *logdir.Dir) error {
	c := l.container
	attempt, isNumbered := logdir.Attempt(c.Live)
	if dir == nil || !isNumbered || r.node.Settings.Load().ObserveOnly {
		r.mu.Lock()
		defer r.mu.Unlock()
		l.backlog = catchup.New(attempt)
		return nil
	}
	backlog, err := catchup.Load(dir, attempt)
	err = errors.Join(err, catchup.RemoveOrphans(dir, func(other int) bool { return r.hasLog(c.Dir, logdir.LiveName(other)) }))
	var found note
	content := dir.Readers(c.Live)
	if json.Unmarshal(content, &found) != nil || found.Version != noteVersion || found.At.Before(c.CreatedAt) {
		found = note{}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	l.backlog, l.owed, l.catchUp = backlog, backlog.Bytes(), catchUpFile{identity: backlog.Identity(), movedAt: now}
	if content != nil {
		l.savedAt, l.unsaved = now, true
	}
	if c.CreatedAt.Before(r.startedAt) && r.isBlind() {
		l.hidden.noteRead(now) // A reader gets a moment to show itself.
	}
	r.restoreFollowers(l, dir, found, now)
	return err
}

func (r *Readers) hasLog(dir, live string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.logs {
		if c.Dir == dir && c.Live == live {
			return true
		}
	}
	return false
}

func (r *Readers) restoreFollowers(l *log, dir *logdir.Dir, found note, now time.Time) {
	isFresh := now.Sub(found.At) < noteLife
	for _, noted := range found.Followers {
		r.adoptProcess(noted, now)
	}
	found.Followers = slices.DeleteFunc(found.Followers, func(noted notedFollower) bool {
		return !noted.FoundAt.IsZero() && !r.resumeProbation(noted, isFresh)
	})
	if len(found.Followers) == 0 || !isFresh && l.owed == 0 {
		return
	}
	l.releaseFiles()
	since := now
	for _, noted := range found.Followers {
		since = earliest(since, noted.Next)
		for _, file := range noted.Files {
			since = earliest(since, file.Start)
		}
	}
	l.live, _ = r.node.Logs.Peek(l.container.File)
	if isFresh {
		l.files = listRotated(dir, l.container.Live, since, now)
	}
	r.trackLive(l, now)
	for _, noted := range found.Followers {
		reader := r.readerNamed(noted.Name, noted.Command, noted.Since)
		reader.since = earliest(reader.since, noted.Since)
		if noted.FoundAt.IsZero() {
			r.establish(reader)
		}
		reader.readsGzip, reader.quick = reader.readsGzip || noted.ReadsGzip, reader.quick || noted.Quick
		reader.ignoresGzip = reader.ignoresGzip || noted.IgnoresGzip
		if reader.lastAlive.IsZero() {
			reader.lastAlive = now
		}
		f := l.followerOf(reader)
		if f == nil {
			f = &follower{reader: reader}
			l.followers = append(l.followers, f)
			reader.following++
		}
		*f = follower{reader: reader, lastID: noted.Process, openAt: now, catchUp: catchUpProgress{process: noted.CatchUpProcess}}
		for _, p := range reader.processes {
			p.restarted = p.id != noted.Process && p.started.After(found.At.Add(-clockTick))
			if p.id == noted.Process {
				f.process, reader.ignoresCatchUp = p, noted.IgnoresCatchUp
			}
		}
		l.restoreProgress(f, noted, found, isFresh)
	}
}

// resumeProbation carries over since when a new reader has had the log open, and reports whether it is still there.
// Otherwise agents that each live for less than establishedAfter would never owe it anything.
func (r *Readers) resumeProbation(noted notedFollower, isFresh bool) bool {
	reader := r.readers[noted.Name]
	if reader == nil || !isFresh {
		return false
	}
	at := slices.IndexFunc(reader.processes, func(p *process) bool { return p.id == noted.Process })
	if at >= 0 {
		reader.processes[at].foundAt = noted.FoundAt
	}
	return at >= 0
}

func (l *log) restoreProgress(f *follower, noted notedFollower, found note, isFresh bool) {
	keptUp := f.process != nil && !noted.Lagging && !f.process.isOnRotatedFile(l.container)
	for _, file := range l.files {
		p := file.progressOf(f)
		at := slices.IndexFunc(noted.Files, func(n notedFile) bool { return n.Start.Equal(file.start) })
		switch {
		case !isFresh:
			p.offset = file.size
		case at >= 0:
			p.offset, p.skipped = noted.Files[at].Offset, noted.Files[at].Skipped
			p.presumedRead = keptUp && file.hasLeft() && !noted.Files[at].Leaving
			p.ifClosed = found.beliefAbout(noted, noted.Files[at], file)
		case file.hasLeft():
			p.presumedRead = keptUp || file.start.Before(noted.Next)
		}
		p.safeOffset, p.movedBy = p.offset, f.process
	}
}

// beliefAbout returns what it means if a collector turns out to have closed a file since the note.
func (n note) beliefAbout(who notedFollower, was notedFile, file *file) unseenEnd {
	switch {
	case who.Lagging, !was.Open && len(n.Followers) > 1:
		return mayHaveSkipped
	case was.Open && file.modified.Before(n.At):
		return readAll
	}
	// An agent that dies before its reopen leaves the runtime writing to a file that the collector has left.
	return readUntilAccess
}

// isOnRotatedFile reports whether the process has a rotated file of a run open, and not its live one.
func (p *process) isOnRotatedFile(c *tracker.Container) bool {
	p.list(0, time.Now())
	open := p.logs[c.Dir]
	isLive := func(o openLog) bool { return o.name == c.Live }
	isRotated := func(o openLog) bool { return strings.HasPrefix(o.name, c.Live+".") }
	return slices.ContainsFunc(open, isRotated) && !slices.ContainsFunc(open, isLive)
}

// handOver saves the readers' offsets, and removes the catch-up file: with no agent, a restarted collector would read its holes.
func (r *Readers) handOver(l *log) {
	dir, err := r.node.Logs.Open(l.container.Dir)
	if err != nil {
		return
	}
	defer dir.Close()
	if !l.restored {
		return
	}
	now := time.Now()
	r.sample(l, inPassing, now)
	if l.catchUp.isOpen() {
		read := l.backlog.Written()
		for _, f := range r.takers(l) {
			read = min(read, f.catchUp.offset)
		}
		_, err = l.backlog.Confirm(dir, read)
		if err = errors.Join(err, l.backlog.Stop(dir)); err != nil {
			r.node.Report.Log.Warn("cannot remove a catch-up file", l.container.Attr(), "err", err)
		}
	}
	r.save(l, dir, now)
}
