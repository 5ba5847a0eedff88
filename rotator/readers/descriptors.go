package readers

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

const (
	// sharedListing lets the looks of one tick share a listing of a collector's descriptors.
	sharedListing = 20 * time.Millisecond
	// restingListing is for a log whose readers are where they should be. A collector has hundreds of descriptors.
	restingListing = time.Second
)

// occasion is why a log is sampled.
type occasion int

const (
	inPassing occasion = iota
	atRotation
)

// sighting is a descriptor that a process has of one of a log's files.
type sighting struct {
	process *process
	number  int
	copy    descriptor
}

// sightings are by file.
type sightings map[logdir.Identity][]sighting

func (s sightings) close() {
	for _, ofFile := range s {
		for _, one := range ofFile {
			one.copy.close()
		}
	}
}

// renewListings lists the readers' descriptors as far as the log needs it, and reports whether any has one of its files open.
func (r *Readers) renewListings(l *log, when occasion, now time.Time) (isOpen bool) {
	live := l.liveFile()
	isRotating := when == atRotation || live != nil && live.identity.Inode != l.live.Inode
	expectsOpen := !l.isAttended() || l.unexplained() || l.owed > 0 || l.catchUp.isOpen()
	for _, reader := range r.readers {
		for _, p := range reader.processes {
			switch {
			case l.isReadBy(p) && (isRotating || expectsOpen && len(l.files) > 1):
				p.list(0, now)
			case isRotating || expectsOpen:
				p.list(sharedListing, now)
			default:
				p.list(restingListing, now)
			}
			isOpen = isOpen || len(p.logs[l.container.Dir]) > 0
		}
	}
	return isOpen
}

// isReadBy is true for a process that has one of the log's files open, or was the last to.
func (l *log) isReadBy(p *process) bool {
	mayBeIts := func(f *follower) bool { return f.process == nil || f.process == p }
	return len(p.logs[l.container.Dir]) > 0 || slices.ContainsFunc(l.followers, mayBeIts)
}

// copyDescriptors copies a reader's descriptors of a log's files. The caller closes them.
func (r *Readers) copyDescriptors(l *log, reader *reader, now time.Time) sightings {
	seen, isAsListed := r.copyListed(l, reader, now)
	isOld := func(p *process) bool { return l.isReadBy(p) && p.listedAt.Before(now) }
	isAttached := l.liveFile() != nil && len(seen[l.liveFile().identity]) > 0
	if isInDoubt := !isAsListed || !isAttached && l.isAttended(); isInDoubt && slices.ContainsFunc(reader.processes, isOld) {
		seen.close()
		seen = r.copyAnew(l, reader, isOld, now)
	}
	// A collector that moves to a new descriptor during a listing seems to have none.
	if l.seemsToHaveClosed(reader, seen) {
		seen.close()
		seen = r.copyAnew(l, reader, l.isReadBy, now)
	}
	return seen
}

func (r *Readers) copyAnew(l *log, reader *reader, needsListing func(*process) bool, now time.Time) sightings {
	for _, p := range reader.processes {
		if needsListing(p) {
			p.list(0, now)
		}
	}
	seen, _ := r.copyListed(l, reader, now)
	return seen
}

// seemsToHaveClosed reports whether a reader had lines of a file to read, or the live one open, and is now seen without it.
func (l *log) seemsToHaveClosed(reader *reader, seen sightings) bool {
	f := l.followerOf(reader)
	return f != nil && slices.ContainsFunc(l.files, func(file *file) bool {
		p := file.progressOf(f)
		return p.isOpen && len(seen[file.identity]) == 0 && (p.offset < file.size || !file.hasLeft())
	})
}

// copyListed also reports whether the listing still holds.
func (r *Readers) copyListed(l *log, reader *reader, now time.Time) (seen sightings, isAsListed bool) {
	seen, isAsListed = sightings{}, true
	for _, p := range reader.processes {
		for i := range p.logs[l.container.Dir] {
			open := &p.logs[l.container.Dir][i]
			copied, err := copyDescriptor(p.pidfd, open.fd)
			if err != nil {
				isAsListed = false // It was closed since the listing.
				continue
			}
			identity := copied.identity()
			if p.listedAt.Equal(now) {
				open.identity = identity
			}
			if l.followerOf(reader) != nil {
				l.recognise(copied, identity)
			}
			isTracked := slices.ContainsFunc(l.files, func(f *file) bool { return f.identity == identity && !l.cameLate(reader, f, now) })
			if isTracked || identity == l.catchUp.identity && l.followerOf(reader) != nil {
				seen[identity] = append(seen[identity], sighting{process: p, number: open.fd, copy: copied})
				continue
			}
			copied.close()
			// Some keep files open long after they have finished them.
			isAsListed = isAsListed && identity == open.identity
			if logdir.IsGzip(open.name) && strings.HasPrefix(open.name, l.container.Live) && reader.established && !reader.readsGzip {
				file, err := r.node.Logs.Peek(l.container.Dir + "/" + open.name)
				reader.readsGzip = err == nil && file.Inode == identity.Inode
			}
		}
	}
	return seen, isAsListed
}

// cameLate reports whether a viewer has opened a file long after its rotation. That is the kubelet compressing it, and no `kubectl logs`.
func (l *log) cameLate(reader *reader, file *file, now time.Time) bool {
	if !reader.kind.viewer || !file.hasLeft() || now.Sub(file.leftAt) < settlingTime {
		return false
	}
	f := l.followerOf(reader)
	return f == nil || file.progressOf(f).openedAt.IsZero()
}

// recognise finds a file that was compressed before the agent started, and that a collector still has open.
func (l *log) recognise(copied descriptor, identity logdir.Identity) {
	for _, f := range l.files {
		if f.identity == (logdir.Identity{}) && identity != l.catchUp.identity && logdir.StartOfPlain(io.NewSectionReader(copied, 0, f.size)).Equal(f.start) {
			f.identity = identity
		}
	}
}
