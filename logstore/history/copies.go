package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// addCopy gives a flood's start or held lines to the run that they are from, or makes a run of them if that is gone.
func (n Node) addCopy(runs []Run, saved archive.Run) []Run {
	owner := -1
	for i, run := range runs {
		// A pod made again under the same UID repeats a number. Then it is the first that had not yet ended.
		if run.Attempt == saved.Attempt && (owner < 0 || !runs[owner].ended.IsZero() && runs[owner].ended.Before(saved.At)) {
			owner = i
		}
	}
	if owner < 0 {
		id := logdir.RunID{Container: saved.Container, Attempt: saved.Attempt}
		return append(runs, Run{RunID: id, Archived: true, node: n, root: n.Archive.Root, ended: saved.At, copies: []archive.Run{saved}})
	}
	runs[owner].copies = append(runs[owner].copies, saved)
	return runs
}

// member is the lines of one rotation in a copy.
type member struct {
	part
	start time.Time
}

// openCopy is a copy that is ready to be read.
type openCopy struct {
	dir     *logdir.Dir
	at      time.Time
	members []member
}

// openStretches returns the stretches that together give each of a run's lines once, oldest first. Copies
// overlap with each other and with the run in whole rotations, which their first records identify.
func (r Run) openStretches(keep *keeper) (stretches []*Stretch, closeAll func(), err error) {
	var own *cursor
	var from time.Time
	if r.dir != "" {
		if own, err = keep.openCursor(r); err != nil {
			return nil, nil, err
		}
		stretches = append(stretches, &own.Stretch)
		if len(r.copies) > 0 {
			from = own.start()
		}
	}
	copies := r.openCopies()
	for _, saved := range copies {
		older := slices.DeleteFunc(slices.Clone(saved.members), func(m member) bool { return !from.IsZero() && !m.start.Before(from) })
		if len(older) == 0 {
			continue
		}
		if overlaps := len(older) < len(saved.members); overlaps {
			stretches[0].Continues = true
		} else if !from.IsZero() {
			stretches[0].ResumesAt = from
		}
		stretch := &Stretch{Attempt: r.Attempt, first: older[0].start, last: older[len(older)-1].start}
		for _, m := range older {
			stretch.Segments = append(stretch.Segments, m.part)
		}
		stretches, from = slices.Insert(stretches, 0, stretch), older[0].start
	}
	return stretches, func() {
		if own != nil {
			own.close()
		}
		for _, saved := range copies {
			saved.dir.Close()
		}
	}, nil
}

// openCopies returns first the copy that reaches furthest. Of two with the same last rotation, the later has more of it.
func (r Run) openCopies() (copies []openCopy) {
	for _, saved := range r.copies {
		dir, err := r.node.Archive.Root.Open(saved.Dir)
		if err != nil {
			continue // It has just expired.
		}
		members := membersOf(dir, saved.Rotated)
		if len(members) == 0 {
			dir.Close()
			continue
		}
		copies = append(copies, openCopy{dir: dir, at: saved.At, members: members})
	}
	slices.SortFunc(copies, func(a, b openCopy) int {
		return cmp.Or(b.members[len(b.members)-1].start.Compare(a.members[len(a.members)-1].start), b.at.Compare(a.at))
	})
	return copies
}

func membersOf(dir *logdir.Dir, files []logdir.Segment) (members []member) {
	for _, listed := range partsOf(dir, files) {
		file, whole, err := listed.open()
		if err != nil {
			continue // A budget has just dropped it.
		}
		first := len(members)
		for m := range logdir.Members(file, 0, whole.to) {
			if last := len(members) - 1; last >= first {
				members[last].to = m.Offset
			}
			members = append(members, member{part: whole.cut(m.Offset, whole.to), start: m.Start})
		}
		_ = file.Close()
	}
	return members
}
