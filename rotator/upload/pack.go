package upload

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// These bound the wait for a file that the runtime has yet to leave, and for a listing that keeps changing.
const firstRetry, lastRetry = 20 * time.Millisecond, 5 * time.Second

// errNoRoom means that the rest has to wait for the next batch.
var errNoRoom = errors.New("the batch is full")

// buffers are freed while the node logs little.
var buffers = sync.Pool{New: func() any { return new([bucket.MemberLength]byte) }}

// packRotated packs the files that the runtime has left, while they are plain and no limit has dropped them.
func (l *loop) packRotated(ctx context.Context, r *run) {
	if !l.settings.Uploads(r.Container.Pod.Namespace) || r.isPacked && r.packed.Ended || l.awaitsLimits(r) {
		return
	}
	mayRun := l.mayRun(r)
	if live, err := l.node.Logs.Peek(r.Path()); err == nil && live.Inode == r.seen.Inode && mayRun && r.retryPause == 0 {
		return
	}
	hadEnded := r.packed.Ended
	l.pack(ctx, r, !mayRun)
	if r.packed.Ended && !hadEnded {
		l.flushSoon()
	}
}

// packAll packs the live file's tail too, and reports whether nothing is left.
func (l *loop) packAll(ctx context.Context, r *run) (complete bool) {
	if !l.settings.Uploads(r.Container.Pod.Namespace) {
		r.pinLive(nil)
		l.takeDropped(r)
		clear(r.unpacked)
		return true
	}
	if l.awaitsLimits(r) {
		return true
	}
	if l.hasChanged(r) {
		l.pack(ctx, r, true)
	}
	hasRecord := r.packed.After != bucket.Place{} || r.packed.Ended
	if r.recordChanged && hasRecord && l.mention(r) == nil {
		r.recordChanged = false
	}
	return r.isPacked
}

// awaitsLimits reports whether a run's container, or a hold's directory, may yet be found, and with it how long to keep the lines.
func (l *loop) awaitsLimits(r *run) bool {
	if r.isHold() {
		return r.archived.Until.IsZero() && !l.scanAt.IsZero() // Only the archive tells when it ends.
	}
	if r.container != nil {
		return false
	}
	live, err := l.node.Logs.Peek(r.Path())
	return !l.scanAt.IsZero() || err == nil && time.Since(live.Changed).Abs() < scanDelay
}

// hasChanged costs one system call for a container that is silent.
func (l *loop) hasChanged(r *run) bool {
	switch {
	case !r.isPacked || !r.packed.Ended && !l.mayRun(r):
		return true
	case r.seen.Inode == 0:
		l.noteIfGone(r)
		return !r.packed.Ended
	}
	live, _ := l.node.Logs.Peek(r.Path()) // A file that is gone differs too.
	return live.Inode != r.seen.Inode || live.Size != r.seen.Size
}

// noteIfGone looks seldom, since the archive can have thousands of runs.
func (l *loop) noteIfGone(r *run) {
	now := time.Now()
	if !r.packed.Ended || !r.goneAt.IsZero() || now.Sub(r.listedAt) < r.listingPause {
		return
	}
	r.listingPause = min(max(r.listingPause*3/2, firstListing), lastListing)
	if r.listedAt = now; !l.hasFiles(r) {
		r.goneAt = now
	}
}

// pack adds a run's new lines to the open batch: with tail all of them, and otherwise those of the closed files.
func (l *loop) pack(ctx context.Context, r *run, tail bool) {
	r.isPacked = false
	err := l.packFiles(ctx, r, tail)
	_, isSpools := errors.AsType[spoolError](err)
	switch {
	case err == nil, errors.Is(err, errNoRoom), ctx.Err() != nil:
		r.retryPause = 0
	case isSpools:
		l.failSpool(err)
	case errors.Is(err, logdir.ErrChanged):
		l.retry(r)
	default:
		l.fail(err)
	}
}

// retry backs off, since a runtime that is stuck can keep a file open for long.
func (l *loop) retry(r *run) {
	c, now := r.container, time.Now()
	if c == nil || now.Before(r.retryAt) {
		return
	}
	r.retryPause = min(max(2*r.retryPause, firstRetry), lastRetry)
	r.retryAt = now.Add(r.retryPause)
	time.AfterFunc(r.retryPause, func() { l.Wake(c) })
}

func (l *loop) packFiles(ctx context.Context, r *run, tail bool) error {
	mayRun := l.mayRun(r) // Before the listing, so that no line comes between the two.
	f, err := l.pinFiles(r)
	defer f.release()
	if err != nil {
		return err
	}
	if r.live == nil {
		r.keepLive(f)
	}
	if r.container != nil && r.container.State().AwaitsPod && !l.stopping {
		return nil // An annotation may have set an age limit.
	}
	pieces, found, err := l.rotationsFrom(r, f.pins, r.packed.At.File)
	if err != nil {
		return err
	}
	r.seen = f.newest()
	l.countMissed(r, f, pieces, found)

	written, err := l.packPieces(ctx, r, pieces, tail, mayRun)
	if errors.Is(err, logdir.ErrChanged) {
		return err // The pin stays on the file that the runtime is leaving.
	}
	if errors.Is(err, errNoRoom) && l.sealed != nil && r.live != nil && r.live.IsUnlinked() {
		r.pinLive(nil) // Until there is room, its blocks would be outside every limit.
	}
	r.keepLive(f)
	switch {
	case err != nil:
		return err
	case !mayRun && written:
		return logdir.ErrChanged
	case !mayRun:
		err = l.end(r)
	}
	r.isPacked = err == nil && (tail || !written)
	return err
}

// packPieces reports whether the runtime still has the last one open. It fails with ErrChanged in mid-rotation.
func (l *loop) packPieces(ctx context.Context, r *run, pieces []logdir.Piece, tail, mayRun bool) (written bool, err error) {
	for _, piece := range pieces {
		// Asked before it is read, so that a closed file is read to its end.
		written = l.isWritten(r, piece.Pin, mayRun)
		if tail || !written {
			if err := l.packPiece(ctx, r, piece, written, tail); err != nil {
				return written, err
			}
		}
		if written && piece.Pin.File.Inode != r.seen.Inode {
			return true, logdir.ErrChanged
		}
	}
	return written, nil
}

// isWritten reports whether the runtime may still add to a file.
func (l *loop) isWritten(r *run, pin logdir.Pin, mayRun bool) (written bool) {
	switch {
	case logdir.IsGzip(pin.File.Name):
		return false
	case mayRun && pin.File.Inode == r.seen.Inode && r.seen.Name == r.LiveName():
		return true
	}
	root, err := l.node.Logs.Open(".")
	if err != nil {
		return mayRun
	}
	defer root.Close()
	l.unseen(r, func() { written = root.IsWritten(pin) })
	return written
}

// packPiece packs what is left of one rotation.
func (l *loop) packPiece(ctx context.Context, r *run, piece logdir.Piece, written, tail bool) error {
	at := bucket.Place{File: piece.Start.UnixNano()}
	if at.File == r.packed.At.File {
		at = r.packed.At
		if r.packed.Whole && r.unpacked[at.File] == 0 {
			delete(r.unpacked, at.File)
			return nil
		}
	}
	if l.open.lacksRoom(tail) {
		return errNoRoom
	}
	if r.missedFile != 0 && r.packed.At.File <= r.missedFile && r.missedFile < at.File {
		r.packed.Gap = true
	}
	var content io.ReadCloser
	var err error
	l.unseen(r, func() { content, err = piece.OpenAt(at.Offset) })
	if err != nil && !errors.Is(err, logdir.ErrDamaged) {
		return err
	}
	if err == nil {
		defer content.Close()
		err = l.packContent(ctx, r, at, chunker{source: ownReader{l, r, content}, written: written}, tail)
	}
	if errors.Is(err, logdir.ErrDamaged) {
		l.miss(r, telemetry.UnsentDamaged, 0)
		r.packed.Gap = true
		r.packed.At, err = bucket.Place{File: at.File, Offset: at.Offset + r.unpacked[at.File]}, nil
	}
	if err == nil && !written {
		r.packed.Whole = true
		delete(r.unpacked, at.File)
	}
	return err
}

func (l *loop) packContent(ctx context.Context, r *run, at bucket.Place, chunks chunker, tail bool) error {
	buffer := buffers.Get().(*[bucket.MemberLength]byte)
	defer buffers.Put(buffer)
	chunks.buffer = buffer[:]
	for {
		if l.open.lacksRoom(tail) {
			return errNoRoom
		}
		l.trackNewcomers(r)
		records, err := chunks.next()
		if len(records) > 0 {
			if err := l.add(r, at, records); err != nil {
				return err
			}
			at.Offset += int64(len(records))
			r.packed.At, r.packed.Whole, r.packed.Ended = at, false, false
			r.unpacked[at.File] = max(r.unpacked[at.File]-int64(len(records)), 0)
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		}
	}
}

// end notes that the run has no more lines.
func (l *loop) end(r *run) error {
	r.pinLive(nil)
	if r.packed.Ended {
		return nil
	}
	if !r.isHold() {
		p, err := l.packForNews(r)
		if err != nil {
			return err
		}
		p.writer.End(r.RunID)
	}
	r.packed.Ended = true
	return nil
}

// mention sends a pod's changed record.
func (l *loop) mention(r *run) error {
	p, err := l.packForNews(r)
	if err == nil {
		p.writer.Mention(r.RunID)
	}
	return err
}

// ownReader reads a file without being taken for a collector.
type ownReader struct {
	loop   *loop
	run    *run
	source io.Reader
}

func (o ownReader) Read(p []byte) (n int, err error) {
	o.loop.unseen(o.run, func() {
		for n < len(p) && err == nil {
			var more int
			more, err = o.source.Read(p[n:])
			n += more
		}
	})
	return n, err
}

// level is quick even on a quiet node, whose packs are small anyway.
func level(settings *tracker.Settings) int { return max(settings.CompressionLevel, gzip.BestSpeed) }
