package index

import (
	"encoding/binary"
	"hash/crc32"
)

const (
	// Rows is how many rows a filter has. All the bits of a key lie in one, so a search needs only that row.
	Rows = 64

	version = 1
	// These two let one key in 250 pass that is not there.
	bitsPerKey = 12
	probes     = 7
	// minWidth keeps the rows of a small filter from filling up by chance.
	minWidth = 4
)

// Filter is a version in one byte, the rows, which are equally wide, and a checksum. An empty one rules nothing out.
type Filter []byte

// Parse returns a stored filter, or an empty one if it is damaged or of another version.
func Parse(stored []byte) Filter {
	if len(stored)%Rows != 1+crc32.Size || stored[0] != version {
		return nil
	}
	if end := len(stored) - crc32.Size; crc32.ChecksumIEEE(stored[:end]) != binary.BigEndian.Uint32(stored[end:]) {
		return nil
	}
	return stored
}

// Row is a row of a Filter. An empty one rules nothing out.
type Row []byte

// Width returns the bytes of each row, or zero if the filter rules nothing out.
func (f Filter) Width() int { return len(f) / Rows }

// Row returns one of the rows.
func (f Filter) Row(number int) Row {
	width := f.Width()
	if width == 0 {
		return nil
	}
	return Row(f[1+number*width:][:width])
}

// MayHold reports false only if no line of the filter has the key.
func (f Filter) MayHold(key Key) bool { return f.Row(key.Row()).MayHold(key) }

// Row returns the number of the row that has the key's bits.
func (k Key) Row() int { return int(k % Rows) }

// MayHold is Filter.MayHold for the key's own row.
func (r Row) MayHold(key Key) bool {
	if len(r) == 0 {
		return true
	}
	state := uint64(key)
	for range probes {
		if at, mask := r.probe(&state); r[at]&mask == 0 {
			return false
		}
	}
	return true
}

func (r Row) add(key Key) {
	state := uint64(key)
	for range probes {
		at, mask := r.probe(&state)
		r[at] |= mask
	}
}

// probe returns a key's next bit.
func (r Row) probe(state *uint64) (at uint64, mask byte) {
	*state *= 0x9e3779b97f4a7c15
	bit := (*state >> 32) * uint64(len(r)*8) >> 32
	return bit / 8, 1 << (bit % 8)
}
