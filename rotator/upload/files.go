package upload

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/record"
)

// listingTries is how often a listing is repeated while rotations cut across it.
const listingTries = 5

// files are a run's pinned files, oldest first.
type files struct {
	pins []logdir.Pin
	// dirs are open. The last is that of the newest files.
	dirs []*logdir.Dir
	// present is true if they are in podLogsDir.
	present bool
}

func (f *files) release() {
	logdir.Release(f.pins)
	for _, dir := range f.dirs {
		dir.Close()
	}
}

// add pins the run's files in a directory, which need not exist.
func (f *files) add(root logdir.Root, path, live string) error {
	dir, err := root.Open(path)
	if err != nil {
		return logdir.IgnoreGone(err)
	}
	f.dirs = append(f.dirs, dir)
	for range listingTries {
		before, _ := dir.Names() // PinRun reports the error.
		pins, err := dir.PinRun(live)
		// In a listing that a rotation or a join has cut across, a file may be missing.
		after, _ := dir.Names()
		switch {
		case err == nil && slices.Equal(before, after):
			f.pins = append(f.pins, pins...)
			return nil
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil && !errors.Is(err, logdir.ErrChanged):
			return err
		}
		logdir.Release(pins)
	}
	return logdir.ErrChanged
}

// pinFiles looks in the archive once the kubelet has begun to remove the run. The caller releases the files, also after an error.
func (l *loop) pinFiles(r *run) (f files, err error) {
	store, live := l.settings.Archive, r.LiveName()
	if r.isHold() {
		if store != nil {
			err = f.add(store.Root, r.held, live)
		}
		return f, err
	}
	err = f.add(l.node.Logs, r.Container.Dir(), live)
	f.present = len(f.pins) > 0
	if err != nil || store == nil || f.present && (f.newest().Name == live || l.mayRun(r)) {
		return f, err
	}
	archived, err := store.Runs(r.Container)
	archived = slices.DeleteFunc(archived, func(a archive.Run) bool { return a.Attempt != r.Attempt || a.Kind.IsCopy() })
	if err != nil || len(archived) == 0 {
		return f, err
	}
	f.release()
	f = files{}
	for _, found := range archived {
		if err := f.add(store.Root, found.Dir, live); err != nil {
			return f, err
		}
	}
	if now, _ := store.Runs(r.Container); !slices.ContainsFunc(now, func(a archive.Run) bool { return a.Dir == archived[len(archived)-1].Dir }) {
		return f, logdir.ErrChanged // It was renamed meanwhile.
	}
	return f, nil
}

func (l *loop) hasFiles(r *run) bool {
	f, err := l.pinFiles(r)
	defer f.release()
	return err != nil || len(f.pins) > 0
}

// pinLive replaces the pin of the live file.
func (r *run) pinLive(pin *logdir.Pin) {
	if r.live != nil {
		r.live.Release()
	}
	r.live = pin
}

// pinAtOnce keeps a live file within reach until its run's turn comes. That turn reports any error.
func (l *loop) pinAtOnce(r *run) {
	if r.live != nil || !l.settings.Uploads(r.Container.Pod.Namespace) {
		return
	}
	f, _ := l.pinFiles(r)
	defer f.release()
	r.keepLive(f)
}

// newest describes the last file in podLogsDir, or is zero.
func (f *files) newest() logdir.File {
	if !f.present {
		return logdir.File{}
	}
	return f.pins[len(f.pins)-1].File
}

// keepLive moves the pin on to the present live file.
func (r *run) keepLive(f files) {
	live := f.newest()
	if live.Name != r.LiveName() || r.live != nil && r.live.File.Inode == live.Inode {
		return
	}
	// It fails if the file was rotated just now, which leads to another look.
	if pin, err := f.dirs[0].Pin(live); err == nil {
		r.pinLive(&pin)
	}
}

// rotationsFrom returns the rotations from the one whose first record has that time on, or all if that is gone.
// The file that was live at the last look may have been compressed, dropped or removed since.
func (l *loop) rotationsFrom(r *run, pins []logdir.Pin, first int64) (pieces []logdir.Piece, found bool, err error) {
	isFirst := func(p logdir.Piece) bool { return p.Start.UnixNano() == first }
	for _, pin := range slices.Backward(pins) {
		var inFile []logdir.Piece
		if l.unseen(r, func() { inFile, err = rotationsOf(pin) }); err != nil {
			return nil, false, err
		}
		at := slices.IndexFunc(inFile, isFirst)
		if pieces = append(inFile[max(at, 0):], pieces...); at >= 0 {
			break
		}
	}
	if r.live != nil && r.live.IsUnlinked() {
		if pieces, err = withUnlinked(pieces, *r.live, first); err != nil {
			return nil, false, err
		}
	}
	return pieces, slices.ContainsFunc(pieces, isFirst), nil
}

// withUnlinked puts a deleted plain file in its place, or in that of its compressed form.
func withUnlinked(pieces []logdir.Piece, pin logdir.Pin, first int64) ([]logdir.Piece, error) {
	file, err := pin.Describe()
	if err != nil {
		return nil, err
	}
	pin.File.Size = file.Size
	own, err := rotationsOf(pin)
	if err != nil || len(own) == 0 || own[0].Start.UnixNano() < first {
		return pieces, err
	}
	at := slices.IndexFunc(pieces, func(p logdir.Piece) bool { return !p.Start.Before(own[0].Start) })
	switch {
	case at < 0:
		return append(pieces, own[0]), nil
	case pieces[at].Start.Equal(own[0].Start):
		return slices.Replace(pieces, at, at+1, own[0]), nil
	}
	return slices.Insert(pieces, at, own[0]), nil
}

// Dropping notes the rotations that begin in a file's first bytes, which a limit is about to drop. The loop may not have seen them yet.
func (u *Uploader) Dropping(id logdir.RunID, dir *logdir.Dir, stem string, bytes int64) {
	if !u.node.Settings.Load().Uploads(id.Container.Pod.Namespace) {
		return
	}
	pin, err := dir.PinRotated(stem)
	if err != nil {
		return // Then it is not dropped either.
	}
	defer pin.Release()
	pieces, _ := rotationsOf(pin) // They are only for counting.
	dropped := sizes{}
	for _, piece := range pieces {
		if piece.From < bytes {
			dropped[piece.Start.UnixNano()], _ = piece.PlainSize()
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.Copy(dropped, u.dropped[id])
	u.dropped[id] = dropped
}

// takeDropped returns what Dropping has noted of a run.
func (u *Uploader) takeDropped(r *run) sizes {
	if r.isHold() {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	defer delete(u.dropped, r.RunID)
	return u.dropped[r.RunID]
}

// rotationsOf leaves out what has no record at all.
func rotationsOf(pin logdir.Pin) ([]logdir.Piece, error) {
	if pin.File.Size == 0 {
		return nil, nil
	}
	pieces, err := pin.Rotations()
	if err != nil {
		return nil, err
	}
	if len(pieces) == 0 {
		pieces = []logdir.Piece{pin.Whole()}
	} else if pieces[0].From > 0 {
		pieces = slices.Insert(pieces, 0, logdir.Piece{Pin: pin, To: pieces[0].From})
	}
	if pieces[0].Start.IsZero() {
		pieces[0].Start = firstRecordIn(pieces[0])
	}
	return slices.DeleteFunc(pieces, func(p logdir.Piece) bool { return p.Start.IsZero() }), nil
}

// firstRecordIn is for a rotation that begins with something else, such as the zeros that a power cut leaves.
func firstRecordIn(piece logdir.Piece) time.Time {
	content, err := piece.Open()
	if err != nil {
		return time.Time{}
	}
	defer content.Close()
	head, _ := io.ReadAll(io.LimitReader(content, 2*logdir.LongestRecord)) // What could be read will do.
	_, at := record.Find(head, 0)
	return at
}

// unseen keeps the agent's own reads from being taken for a collector's.
func (l *loop) unseen(r *run, read func()) {
	if r.container == nil {
		read()
		return
	}
	l.readers.Ignoring(r.container, read)
}
