package readers

import (
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

const (
	ownMarksInterval = 250 * time.Millisecond
	// probeInterval is longer than the agent itself keeps a file open, and probeTime than the runtime takes to close one.
	probeInterval = 20 * time.Millisecond
	probeTime     = time.Second
)

// ownMarks caches how many of a live file's readers are `sweepd logs`, which finds rotated files by itself.
type ownMarks struct {
	count, open int
	at          time.Time
}

func (r *Readers) countOwn(w *watch, open int, check Check) int {
	marks := &w.ownMarks
	fresh := check.Now.Sub(marks.at) < ownMarksInterval
	if open == 0 || fresh && open <= marks.open || open == marks.open && !check.Near {
		return min(marks.count, open)
	}
	dir, err := r.logs.Open(w.container.Dir)
	if err != nil {
		return 0
	}
	defer dir.Close()
	file, err := dir.Open(w.container.Live)
	if err != nil {
		return 0
	}
	defer file.Close()
	if w.dir != 0 {
		w.count.ownOpens++
	}
	*marks = ownMarks{count: logdir.OwnReaders(file), open: open, at: check.Now}
	return marks.count
}

// uncountedFile is a rotated file whose readers may have opened it before they were counted. A lease can tell
// of those only once the runtime has closed it.
type uncountedFile struct {
	inode         uint64
	since, leftAt time.Time
	probedAt      time.Time
	sightings     int
}

func (u *uncountedFile) begin(inode uint64, since, now time.Time) {
	u.inode, u.since, u.leftAt = inode, since, now
}

func (u *uncountedFile) pending() bool { return u.inode != 0 }

// checkUncounted expects a reader for the live file if the one before it is still open.
func (r *Readers) checkUncounted(w *watch, now time.Time) {
	u := &w.uncounted
	if !u.pending() || now.Sub(u.probedAt) < probeInterval {
		return
	}
	u.probedAt = now
	switch holders := r.holdersOf(w, u.inode); {
	case holders == logdir.Readers && u.sightings == 0:
		u.sightings++
	case holders == logdir.Readers:
		w.audience.expect(1, u.leftAt)
		w.audience.neededFrom = u.since
		u.inode = 0
	case holders == logdir.Nobody || now.Sub(u.leftAt) > probeTime:
		u.inode = 0
	}
}

func (r *Readers) holdersOf(w *watch, inode uint64) logdir.Holders {
	dir, err := r.logs.Open(w.container.Dir)
	if err != nil {
		return logdir.Nobody
	}
	defer dir.Close()
	run, _ := dir.Run(w.container.Live) // What cannot be listed has no known reader.
	for _, segment := range run.Rotated {
		if segment.Plain == nil || segment.Plain.Inode != inode {
			continue
		}
		file, err := dir.Open(segment.Plain.Name)
		if err != nil {
			break
		}
		defer file.Close()
		if holders, err := dir.HoldersOf(file, probeTime); err == nil && logdir.OwnReaders(file) == 0 {
			return holders
		}
	}
	return logdir.Nobody
}
