package bucket

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/sweepd/sweepd/logstore/index"
)

// A word table has the word filters of some members of one namespace and hour, side by side. So one ranged GET
// of a 64th of it tells which of them may hold a word. Its key is words/KEEP/HOUR/NAMESPACE/COLUMNS_HASH.
//
//	head   for each member, in the order of their IDs: the ID in eight bytes, and in four where its part of a row ends
//	rows   index.Rows of them, each with that row of every member's filter
//
// A checksum follows the head and each row.
const (
	wordsPrefix = "words/"
	columnSize  = 12
	// maxPendingWords bounds the filters that wait for their tables, and so the size of a table.
	maxPendingWords = 8 << 20
	// maxColumns is more than the smallest filters make of that.
	maxColumns = maxPendingWords / index.Rows
)

var errBadWordTable = errors.New("not a readable word table")

// wordsFolder starts the keys of the tables for the packs that were sent in the hour of at.
func wordsFolder(keep Keep, at time.Time) string {
	return wordsPrefix + keep.String() + "/" + periodOf(at, time.Hour).start.Format(stampLayout) + "/"
}

// memberID is a member's name in a word table.
func memberID(pack PackKey, m Member) uint64 {
	sum := sha256.Sum256(binary.BigEndian.AppendUint64([]byte(pack.String()), uint64(m.Offset)))
	return binary.BigEndian.Uint64(sum[:])
}

// column is a member with its filter, which is not empty.
type column struct {
	id     uint64
	filter index.Filter
}

// encodeWordTable returns a table and the last part of its key. Replicas that write the same table choose the same name.
func encodeWordTable(columns []column) (name string, table []byte) {
	slices.SortFunc(columns, func(a, b column) int { return cmp.Compare(a.id, b.id) })
	width := 0
	for _, c := range columns {
		width += c.filter.Width()
		table = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(table, c.id), uint32(width))
	}
	table = slices.Grow(appendChecksum(table, 0), index.Rows*(width+crc32.Size))
	for number := range index.Rows {
		start := len(table)
		for _, c := range columns {
			table = append(table, c.filter.Row(number)...)
		}
		table = appendChecksum(table, start)
	}
	sum := sha256.Sum256(table)
	return fmt.Sprintf("%d_%x", len(columns), sum[:8]), table
}

func appendChecksum(to []byte, from int) []byte {
	return binary.BigEndian.AppendUint32(to, crc32.ChecksumIEEE(to[from:]))
}

// cutChecksum returns a head or a row without its checksum.
func cutChecksum(stored []byte) ([]byte, error) {
	end := len(stored) - crc32.Size
	if end <= 0 || crc32.ChecksumIEEE(stored[:end]) != binary.BigEndian.Uint32(stored[end:]) {
		return nil, errBadWordTable
	}
	return stored[:end], nil
}

// headSpan returns where the head of the table of that name lies, and false if the name is not a table's.
func headSpan(name string) (Span, bool) {
	count, _, _ := strings.Cut(name, "_")
	columns, err := strconv.Atoi(count)
	return Span{Size: int64(columns)*columnSize + crc32.Size}, err == nil && columns > 0 && columns <= maxColumns
}

// wordHead is a table's head, without its checksum.
type wordHead []byte

func (h wordHead) id(column int) uint64 { return binary.BigEndian.Uint64(h[column*columnSize:]) }

func (h wordHead) end(column int) int64 {
	if column < 0 {
		return 0
	}
	return int64(binary.BigEndian.Uint32(h[column*columnSize+8:]))
}

func (h wordHead) width() int64 { return h.end(len(h)/columnSize - 1) }

// find returns a member's part of each row.
func (h wordHead) find(id uint64) (part Span, found bool) {
	at, found := sort.Find(len(h)/columnSize, func(column int) int { return cmp.Compare(id, h.id(column)) })
	if !found {
		return Span{}, false
	}
	part = Span{Offset: h.end(at - 1), Size: h.end(at) - h.end(at-1)}
	return part, part.Size > 0 && h.end(at) <= h.width() && h.width() <= 2*maxPendingWords/index.Rows
}

// rowSpan returns where a row lies in the table.
func (h wordHead) rowSpan(number int) Span {
	size := h.width() + crc32.Size
	return Span{Offset: int64(len(h)) + crc32.Size + int64(number)*size, Size: size}
}
