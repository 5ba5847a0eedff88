package index

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/sweepd/sweepd/logstore/record"
)

// maxKeys bounds a builder's memory. It takes random text or several MiB to have more.
const maxKeys = 1 << 18

// Builder makes filters, and keeps its memory from one to the next. The zero value is ready.
type Builder struct {
	seen keySet
	// unfinished has the start of each stream's line, while open is set.
	unfinished [record.Streams][]byte
	open       [record.Streams]bool

	keys                     []Key
	shown, unescaped, filter []byte
}

// Filter returns the filter of some CRI records, which is valid until the next call. It is nil if they cannot be ruled
// out: their last line goes on elsewhere, or they may be damaged, and a reader would then find other lines in them.
func (b *Builder) Filter(records []byte) Filter {
	if !bytes.HasSuffix(records, []byte("\n")) || bytes.IndexByte(records, 0) >= 0 {
		return nil
	}
	b.seen.reset(len(records))
	b.open = [record.Streams]bool{}
	hasCodes, hasEscapes := record.HasTerminalCodes(records), record.HasEscapes(records)
	for line := range bytes.Lines(records) {
		line = line[:len(line)-1]
		r, err := record.Parse(line)
		if second, _ := record.Find(line, 0); err != nil || second >= 0 {
			return nil
		}
		if text, ended := b.join(r); ended && !b.addLine(text, hasCodes, hasEscapes) {
			return nil
		}
	}
	if slices.Contains(b.open[:], true) {
		return nil
	}
	return b.encode()
}

func (b *Builder) join(r record.Record) (line []byte, ended bool) {
	held, open := &b.unfinished[r.Stream], &b.open[r.Stream]
	if !*open && !r.Partial {
		return r.Text, true
	}
	if !*open {
		*held = (*held)[:0]
	}
	*held, *open = append(*held, r.Text...), r.Partial
	return *held, !r.Partial
}

// addLine adds the keys of both texts that a query is matched with. It reports whether there was room.
func (b *Builder) addLine(text []byte, mayHaveCodes, mayHaveEscapes bool) bool {
	if mayHaveCodes && record.HasTerminalCodes(text) {
		b.shown = record.AppendShown(b.shown[:0], text, false)
		text = b.shown
	}
	b.keys = AppendKeys(b.keys[:0], text)
	if mayHaveEscapes && record.HasEscapes(text) {
		b.unescaped = record.AppendUnescaped(b.unescaped[:0], text)
		b.keys = AppendKeys(b.keys, b.unescaped)
	}
	return b.seen.add(b.keys)
}

func (b *Builder) encode() Filter {
	width := max(minWidth, (len(b.seen.keys)*bitsPerKey/8+Rows-1)/Rows)
	b.filter = append(b.filter[:0], make([]byte, 1+Rows*width)...)
	b.filter[0] = version
	for _, key := range b.seen.keys {
		Row(b.filter[1+key.Row()*width:][:width]).add(key)
	}
	b.filter = binary.BigEndian.AppendUint32(b.filter, crc32.ChecksumIEEE(b.filter))
	return b.filter
}

// keySet is a hash table with open addressing. A map would take most of the time of building a filter.
type keySet struct {
	// slots is a power of two long, and at most half full. keys lists what it holds.
	slots, keys []Key
}

// reset makes room for the keys that so many bytes usually have.
func (s *keySet) reset(length int) {
	size := 256
	for size < length/16 {
		size *= 2
	}
	s.keys = s.keys[:0]
	s.resize(size)
}

func (s *keySet) resize(size int) {
	s.slots = append(s.slots[:0], make([]Key, size)...)
	for _, key := range s.keys {
		*s.slot(key) = key
	}
}

// slot returns where the key is, or belongs.
func (s *keySet) slot(key Key) *Key {
	mask := Key(len(s.slots) - 1)
	at := key & mask
	for s.slots[at] != key && s.slots[at] != 0 {
		at = (at + 1) & mask
	}
	return &s.slots[at]
}

// add reports whether there was room.
func (s *keySet) add(keys []Key) bool {
	for _, key := range keys {
		slot := s.slot(key)
		if *slot == key {
			continue
		}
		*slot, s.keys = key, append(s.keys, key)
		if len(s.keys) >= maxKeys {
			return false
		}
		if len(s.keys) > len(s.slots)/2 {
			s.resize(2 * len(s.slots))
		}
	}
	return true
}
