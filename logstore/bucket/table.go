package bucket

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"math"
	"slices"
	"strings"
	"time"
)

// A catalog is a table of rows in the order of their keys:
//
//	blocks    gzip members of rows of one kind. A row is its key, which is empty if it repeats, and its value
//	head      each block's size, first key and hashed names, and what the packs have in common
//	trailer   the head's size and CRC-32 in four bytes each, and catalogMagic
const (
	catalogMagic       = "sweepdC1"
	catalogTrailerSize = int64(4 + 4 + len(catalogMagic))

	maxHead  = 16 << 20
	maxBlock = 2 << 20
	// maxBlocks and maxNodes bound what a head decodes to.
	maxBlocks = 200_000
	maxNodes  = 100_000
	// maxSkipped is how many damaged packs a head names.
	maxSkipped = 3
	// readSpan is how much of a table's adjacent blocks one request reads.
	readSpan = 512 << 10
)

var errBadCatalog = errors.New("not a readable catalog")

func badCatalog(cause string) error { return fmt.Errorf("%w: %s", errBadCatalog, cause) }

// coverage is what a table says of its packs as a whole.
type coverage struct {
	packs int
	// until is the latest of the packs', or zero if one has none.
	until time.Time
	// nodes has when each sent its last pack.
	nodes map[string]time.Time
	// skipped has messages about the first few that are damaged.
	skipped []string
}

func (c *coverage) add(other coverage) {
	switch {
	case other.packs == 0:
		return
	case c.packs == 0:
		c.until, c.nodes = other.until, map[string]time.Time{}
	}
	c.packs, c.until = c.packs+other.packs, laterEnd(c.until, other.until)
	for node, sent := range other.nodes {
		if len(c.nodes) < maxNodes {
			c.nodes[node] = later(c.nodes[node], sent)
		}
	}
	c.skipped = append(c.skipped, other.skipped[:min(len(other.skipped), maxSkipped-len(c.skipped))]...)
}

type block struct {
	Span
	first string
	// names has the sorted hashes of its pods' names and their owners'.
	names []uint32
}

// table is an open catalog. It is safe for concurrent use.
type table struct {
	coverage
	blocks []block
	size   int64
	// weight is about how much memory it takes.
	weight int
	read   func(context.Context, Span) ([]byte, error)
	// file is set for one that is in a temporary file.
	file io.ReaderAt
}

func (t *table) encodeHead() []byte {
	to := appendInts(appendTimes(appendInts(nil, int64(t.packs)), t.until), int64(len(t.nodes)))
	for node, sent := range t.nodes {
		to = appendTimes(appendText(to, node), sent)
	}
	to = appendInts(to, int64(len(t.skipped)))
	for _, message := range t.skipped {
		to = appendText(to, message)
	}
	to = appendInts(to, int64(len(t.blocks)))
	for _, b := range t.blocks {
		to = appendInts(appendText(appendInts(to, b.Size), b.first), int64(4*len(b.names)))
		for _, hash := range b.names {
			to = binary.BigEndian.AppendUint32(to, hash)
		}
	}
	trailer := binary.BigEndian.AppendUint32(nil, uint32(len(to)))
	trailer = binary.BigEndian.AppendUint32(trailer, crc32.ChecksumIEEE(to))
	return slices.Concat(to, trailer, []byte(catalogMagic))
}

// readTable reads and checks a head, in bounded time and memory. The caller sets read.
func readTable(object io.ReaderAt, size int64) (*table, error) {
	trailer := make([]byte, catalogTrailerSize)
	if size < catalogTrailerSize {
		return nil, badCatalog("it is too short")
	}
	if n, err := object.ReadAt(trailer, size-catalogTrailerSize); n < len(trailer) {
		return nil, err
	}
	length := int64(binary.BigEndian.Uint32(trailer))
	start := size - catalogTrailerSize - length
	if !bytes.HasSuffix(trailer, []byte(catalogMagic)) || length > maxHead || start < 0 {
		return nil, badCatalog("it does not end as one")
	}
	head := make([]byte, length)
	if n, err := object.ReadAt(head, start); n < len(head) {
		return nil, err
	}
	if crc32.ChecksumIEEE(head) != binary.BigEndian.Uint32(trailer[4:]) {
		return nil, badCatalog("its head has the wrong checksum")
	}
	t, end, ok := decodeHead(head)
	if !ok || end != start {
		return nil, badCatalog("its head is malformed")
	}
	t.size = size
	return t, nil
}

// decodeHead also returns where the blocks end.
func decodeHead(head []byte) (t *table, end int64, ok bool) {
	f := fields{rest: head}
	t = &table{coverage: coverage{packs: f.count(math.MaxInt32), until: f.time(), nodes: map[string]time.Time{}}}
	for range f.count(min(maxNodes, len(f.rest))) {
		t.nodes[f.text()] = f.time()
	}
	for range f.count(maxSkipped) {
		t.skipped = append(t.skipped, f.text())
	}
	for i := range f.count(min(maxBlocks, len(f.rest))) {
		b := block{Span: Span{Offset: end, Size: int64(f.count(2 * maxBlock))}, first: f.text()}
		hashes := f.bytes()
		b.names = make([]uint32, len(hashes)/4)
		for j := range b.names {
			b.names[j] = binary.BigEndian.Uint32(hashes[4*j:])
		}
		f.require(b.Size > 0 && (i == 0 || t.blocks[i-1].first <= b.first))
		t.blocks, end = append(t.blocks, b), end+b.Size
	}
	const entryWeight = 64
	t.weight = len(head) + entryWeight*(len(t.blocks)+len(t.nodes)+4)
	return t, end, !f.bad
}

// blocksOf returns those that may have a key with the prefix, and a pod or an owner of each name that is not empty.
func (t *table) blocksOf(prefix string, names []string) (blocks []block) {
	var hashes []uint32
	for _, name := range names {
		if name != "" {
			hashes = append(hashes, nameHash(name))
		}
	}
	from, _ := slices.BinarySearchFunc(t.blocks, prefix, func(b block, prefix string) int { return strings.Compare(b.first, prefix) })
	for _, b := range t.blocks[max(from-1, 0):] {
		if b.first > prefix && !strings.HasPrefix(b.first, prefix) {
			break
		}
		lacks := func(hash uint32) bool {
			_, found := slices.BinarySearch(b.names, hash)
			return !found
		}
		if sameKind := prefix == "" || strings.HasPrefix(b.first, prefix[:1]); sameKind && !slices.ContainsFunc(hashes, lacks) {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

// rows yields those whose keys have the prefix, from the blocks that have the names. An error ends it.
func (t *table) rows(ctx context.Context, prefix string, names ...string) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		for blocks := t.blocksOf(prefix, names); len(blocks) > 0; {
			span, count := blocks[0].Span, 1
			for ; count < len(blocks) && blocks[count].Offset+blocks[count].Size-span.Offset <= readSpan; count++ {
				span.Size = blocks[count].Offset + blocks[count].Size - span.Offset
			}
			packed, err := t.read(ctx, span)
			for i := 0; i < count && err == nil; i++ {
				var more bool
				if more, err = yieldRows(packed[blocks[i].Offset-span.Offset:][:blocks[i].Size], prefix, yield); !more {
					return
				}
			}
			if err != nil {
				yield(row{}, err)
				return
			}
			blocks = blocks[count:]
		}
	}
}

func yieldRows(packed []byte, prefix string, yield func(row, error) bool) (more bool, err error) {
	content, err := unpack(packed, maxBlock)
	if err != nil {
		return true, badCatalog("a block does not unpack")
	}
	var r row
	for f := (fields{rest: content}); len(f.rest) > 0; {
		if key := f.bytes(); len(key) > 0 {
			f.require(string(key) > r.key)
			r.key = string(key)
		}
		if r.value = f.bytes(); f.bad || r.key == "" {
			return true, badCatalog("a block is malformed")
		}
		if strings.HasPrefix(r.key, prefix) && !yield(r, nil) {
			return false, nil
		}
	}
	return true, nil
}

// members calls visit with those of each row whose key has the prefix, in the order of the keys.
func (t *table) members(ctx context.Context, keep Keep, prefix string, visit func(pod PodID, container string, members []Stored) error) error {
	var key, container string
	var pod PodID
	for r, err := range t.rows(ctx, prefix) {
		if err != nil {
			return err
		}
		if r.key != key {
			var ok bool
			if pod, container, ok = parseRowKey(r.key); !ok {
				return badCatalog("a row has no proper key")
			}
			key = r.key
		}
		members, err := decodeMembers(r, keep, pod.Node)
		if err == nil {
			err = visit(pod, container, members)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
