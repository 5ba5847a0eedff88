package bucket

import (
	"testing"

	"github.com/sweepd/sweepd/logstore/index"
)

func FuzzWordTableHead(f *testing.F) {
	_, table := encodeWordTable([]column{{id: 7, filter: new(index.Builder).Filter([]byte("2026-01-02T15:04:05Z stdout F a\n"))}})
	f.Add(table[:columnSize], uint64(7))
	f.Fuzz(func(t *testing.T, head []byte, id uint64) {
		part, found := wordHead(head).find(id)
		if !found {
			return
		}
		if row := wordHead(head).rowSpan(index.Rows - 1); part.Offset < 0 || part.Offset+part.Size > row.Size-4 || row.Size > 1<<20 {
			t.Errorf("%v is to be a part of %v", part, row)
		}
	})
}
