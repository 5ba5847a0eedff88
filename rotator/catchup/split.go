package catchup

import (
	"bytes"
	"io"
	"slices"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/record"
)

// longestPart is how far from a rotation the parts of a split line are sought. OpenTelemetry joins no more than that.
const longestPart = 1 << 20

// addSplitParts adds to each new range the other parts of the lines that the runtime split at its ends.
// A collector joins a line's records only if they come from one path, so it would never have those lines whole.
func (b *Backlog) addSplitParts(dir *logdir.Dir) error {
	first := b.firstUnwritten()
	if !slices.ContainsFunc(b.Owed[first:], func(r Range) bool { return !r.Checked }) {
		return nil
	}
	return b.source.withFiles(dir, func(pins []logdir.Pin) error {
		owed := slices.Clone(b.Owed[:first])
		for i := first; i < len(b.Owed); i++ {
			owed = append(owed, b.withSplitParts(i, pins)...)
		}
		b.Owed = owed
		return b.save(dir)
	})
}

// withSplitParts returns a range between its parts. If a file cannot be read, feeding reports that.
func (b *Backlog) withSplitParts(index int, pins []logdir.Pin) []Range {
	r := b.Owed[index]
	if r.Checked {
		return []Range{r}
	}
	r.Checked = true
	ranges := []Range{r}
	pieces := piecesAround(r, pins)
	at := slices.IndexFunc(pieces, func(p logdir.Piece) bool { return p.Start.Equal(r.File) })
	if at < 0 {
		return ranges
	}
	if at > 0 && r.From == 0 && (index == 0 || !b.Owed[index-1].isOwedOf(pieces[at-1].Start)) {
		if end := endOf(pieces[at-1]); len(end.unfinished) > 0 {
			ranges = slices.Insert(ranges, 0, splitPart(pieces[at-1], end.firstUnfinished(), end.size, r))
		}
	}
	if at+1 < len(pieces) && (index+1 == len(b.Owed) || !b.Owed[index+1].isOwedOf(pieces[at+1].Start)) {
		end := endOf(pieces[at])
		if size := end.restIn(pieces[at+1]); size > 0 && r.To >= end.size {
			ranges = append(ranges, splitPart(pieces[at+1], 0, size, r))
		}
	}
	return ranges
}

// piecesAround returns the rotations in a range's file, and in the files on either side.
func piecesAround(r Range, pins []logdir.Pin) (pieces []logdir.Piece) {
	at := len(pins) - 1
	for at > 0 && (pins[at].File.Size == 0 || pins[at].Start().After(r.File)) {
		at--
	}
	for _, pin := range pins[max(at-1, 0):min(at+2, len(pins))] {
		rotations, err := pin.Rotations()
		if err != nil {
			return nil
		}
		pieces = append(pieces, rotations...)
	}
	return pieces
}

func splitPart(piece logdir.Piece, from, to int64, beside Range) Range {
	return Range{
		File: piece.Start, From: from, To: to, Since: beside.Since, Until: beside.Until, Modified: beside.Modified,
		Familiar: from == 0, Checked: true, SplitPart: true,
	}
}

// fileEnd is how a rotation ends.
type fileEnd struct {
	size int64
	// unfinished has the offset of each stream's last line, unless that has ended.
	unfinished map[record.Stream]int64
}

func endOf(piece logdir.Piece) fileEnd {
	size, _ := piece.PlainSize()
	end := fileEnd{size: max(size-longestPart, 0), unfinished: map[record.Stream]int64{}}
	for line := range bytes.Lines(readPart(piece, end.size)) {
		r, err := record.Parse(bytes.TrimSuffix(line, []byte("\n")))
		_, isBegun := end.unfinished[r.Stream]
		switch {
		case err != nil:
		case !r.Partial:
			delete(end.unfinished, r.Stream)
		case !isBegun:
			end.unfinished[r.Stream] = end.size
		}
		end.size += int64(len(line))
	}
	return end
}

func (e fileEnd) firstUnfinished() int64 {
	first := e.size
	for _, offset := range e.unfinished {
		first = min(first, offset)
	}
	return first
}

// restIn returns how much of the next rotation it takes to finish the lines, or zero if it finishes none.
func (e fileEnd) restIn(next logdir.Piece) (size int64) {
	if len(e.unfinished) == 0 {
		return 0
	}
	var offset int64
	var isFinished [record.Streams]bool
	for line := range bytes.Lines(readPart(next, 0)) {
		offset += int64(len(line))
		r, err := record.Parse(bytes.TrimSuffix(line, []byte("\n")))
		if _, isBegun := e.unfinished[r.Stream]; err == nil && isBegun && !r.Partial && !isFinished[r.Stream] {
			size, isFinished[r.Stream] = offset, true
		}
	}
	return size
}

// readPart returns what can be read from an offset on, up to longestPart.
func readPart(piece logdir.Piece, offset int64) []byte {
	records, err := piece.OpenAt(offset)
	if err != nil {
		return nil
	}
	defer records.Close()
	part, _ := io.ReadAll(io.LimitReader(records, longestPart))
	return part
}
