package snapshot

import (
	"slices"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// snapshot is a container's logs as they were at one moment, but for those that are held already.
type snapshot []part

// part is lines of one run, without a gap.
type part struct {
	attempt    int
	pins       []logdir.Pin
	followsGap bool
}

func (p part) pieces() (pieces []logdir.Piece) {
	for _, pin := range p.pins {
		pieces = append(pieces, pin.Whole())
	}
	return pieces
}

func (s snapshot) bytes() (bytes int64) {
	for _, p := range s {
		for _, pin := range p.pins {
			bytes += pin.File.Size
		}
	}
	return bytes
}

func (s snapshot) release() {
	for _, p := range s {
		release(p.pins)
	}
}

// takeSnapshot looks in the archive last, where the files are if the kubelet removes them meanwhile.
// The caller releases the snapshot, also after an error.
func takeSnapshot(logs logdir.Root, store *archive.Store, container logdir.Container, wanted func(attempt int) bool) (snapshot, error) {
	taken, err := pinPresent(logs, container, wanted)
	if err != nil {
		return taken, err
	}
	present := len(taken)
	runs, err := store.Runs(container)
	if err != nil {
		return taken, err
	}
	for _, run := range runs {
		if run.Kind == archive.Held || !wanted(run.Attempt) {
			continue
		}
		p, err := pinArchived(store, run)
		if err != nil {
			return taken, err
		}
		same := slices.IndexFunc(taken[:present], func(other part) bool { return other.attempt == run.Attempt })
		switch {
		case len(p.pins) == 0:
		case run.Kind == archive.Open && same >= 0:
			taken[same].prepend(p.pins)
		default:
			taken = append(taken, p)
		}
	}
	return taken, nil
}

// prepend adds the files that the kubelet has pruned and the archive still has. A link to a
// file that was just compressed or joined looks like one of those, but is not older than the rest.
func (p *part) prepend(pins []logdir.Pin) {
	oldest := p.pins[0].Start()
	var older []logdir.Pin
	for _, pin := range pins {
		if pin.Start().Before(oldest) {
			older = append(older, pin)
		} else {
			pin.Release()
		}
	}
	p.pins = append(older, p.pins...)
}

func pinPresent(logs logdir.Root, container logdir.Container, wanted func(attempt int) bool) (taken snapshot, err error) {
	dir, err := logs.Open(container.Dir())
	if err != nil {
		return nil, logdir.IgnoreGone(err)
	}
	defer dir.Close()
	before, _ := dir.Names() // Runs reports the error.
	runs, err := dir.Runs()
	if err != nil {
		return nil, logdir.IgnoreGone(err)
	}
	// In a listing that a rotation or a join has cut across, lines may be missing or there twice.
	if after, _ := dir.Names(); !slices.Equal(before, after) {
		return nil, logdir.ErrChanged
	}
	for _, run := range runs {
		run.Rotated = dir.Order(run.Rotated)
		attempt, _ := logdir.Attempt(run.Name)
		files := filesWithLines(run)
		if !wanted(attempt) || len(files) == 0 {
			continue
		}
		pins, err := pinAll(dir, files)
		if err != nil {
			return taken, err
		}
		taken = append(taken, part{attempt: attempt, pins: pins, followsGap: dir.HasDropped(run.Name)})
	}
	return taken, nil
}

func pinArchived(store *archive.Store, run archive.Run) (part, error) {
	dir, err := store.Root.Open(run.Dir)
	if err != nil {
		return part{}, err
	}
	defer dir.Close()
	pins, err := pinAll(dir, filesWithLines(run.Own()))
	return part{attempt: run.Attempt, pins: pins, followsGap: dir.HasDropped(run.Name)}, err
}
