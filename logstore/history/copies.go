package history

import (
	"cmp"
	"fmt"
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
	cursor  *cursor
	at      time.Time
	members []member
}

// openCursors returns the cursors that together give each of a run's lines once, oldest first. Copies
// overlap with each other and with the run in whole rotations, which their first records identify.
func openCursors(run Run) (cursors []*cursor, err error) {
	var from time.Time
	if run.dir != "" {
		own, err := openCursor(run)
		if err != nil {
			return nil, err
		}
		if cursors = append(cursors, own); len(run.copies) > 0 {
			from = own.start()
		}
	}
	for _, saved := range openCopies(run) {
		older := slices.DeleteFunc(slices.Clone(saved.members), func(m member) bool { return !from.IsZero() && !m.start.Before(from) })
		if len(older) == 0 {
			saved.cursor.close()
			continue
		}
		if !from.IsZero() {
			overlaps := len(older) < len(saved.members)
			cursors[0].continues = overlaps
			if !overlaps {
				cursors[0].resumesAt = from
			}
		}
		for _, m := range older {
			saved.cursor.rotated = append(saved.cursor.rotated, m.part)
		}
		cursors, from = slices.Insert(cursors, 0, saved.cursor), older[0].start
	}
	return cursors, nil
}

// openCopies returns first the copy that reaches furthest. Of two with the same last rotation, the later has more of it.
func openCopies(run Run) (copies []openCopy) {
	for _, saved := range run.copies {
		dir, err := run.node.Archive.Root.Open(saved.Dir)
		if err != nil {
			continue // It has just expired.
		}
		members := membersOf(dir, saved.Rotated)
		if len(members) == 0 {
			dir.Close()
			continue
		}
		c := &cursor{Run: run, dir: dir, name: run.LiveName()}
		c.Archived, c.isCopy = true, true
		copies = append(copies, openCopy{cursor: c, at: saved.At, members: members})
	}
	slices.SortFunc(copies, func(a, b openCopy) int {
		return cmp.Or(b.members[len(b.members)-1].start.Compare(a.members[len(a.members)-1].start), b.at.Compare(a.at))
	})
	return copies
}

func membersOf(dir *logdir.Dir, files []logdir.Segment) (members []member) {
	for _, listed := range partsOf(files) {
		file, whole, err := listed.open(dir)
		if err != nil {
			continue // A budget has just dropped it.
		}
		first := len(members)
		for m := range logdir.Members(file, 0, whole.to) {
			if last := len(members) - 1; last >= first {
				members[last].to = m.Offset
			}
			members = append(members, member{part: part{whole.Segment, m.Offset, whole.to}, start: m.Start})
		}
		_ = file.Close()
	}
	return members
}

// start returns the time of the first line that the cursor has yet to read, or zero.
func (c *cursor) start() time.Time {
	for _, p := range c.rotated {
		if p.Best().Size > 0 {
			return c.dir.Start(p.Best())
		}
	}
	if c.live != nil {
		return logdir.StartOf(c.live)
	}
	return time.Time{}
}

// begin goes over to a cursor, and marks the gap between a copy and what follows it.
func (r *reader) begin(c *cursor) {
	if !c.continues {
		r.printer.gap()
	}
	savedUntil := r.scanner.lastAt
	inWindow := r.Since.Before(c.resumesAt) && (r.Until.IsZero() || r.Until.After(savedUntil))
	if r.Gap == nil || c.resumesAt.IsZero() || !r.hasScanned || !inWindow || r.printer.skip > 0 {
		return
	}
	_ = r.printer.out.Flush() // The note belongs after the lines before it.
	r.Gap(fmt.Sprintf("gap in run %d: its saved lines end at %s, and the next that were kept start at %s",
		c.Attempt, savedUntil.UTC().Format(time.RFC3339Nano), c.resumesAt.UTC().Format(time.RFC3339Nano)))
}
