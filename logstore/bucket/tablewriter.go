package bucket

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
)

const (
	// A query reads a few pods' rows, or many of one container's.
	podBlock    = 32 << 10
	memberBlock = 128 << 10
)

// tableWriter writes sorted rows to a temporary file without a name. The garbage collector closes that, once no query reads it.
type tableWriter struct {
	table
	out counter

	content []byte
	current block
	lastKey string
	// pod gathers the rows of podKey.
	pod    *PodEntry
	podKey string
}

func writeTable(covered coverage, rows iter.Seq2[row, error]) (*table, error) {
	file, err := os.CreateTemp("", "catalog")
	if err != nil {
		return nil, fmt.Errorf("the log API needs a temporary directory: %w", err)
	}
	w := &tableWriter{table: table{coverage: covered, file: file}, out: counter{to: file}}
	if err = errors.Join(os.Remove(file.Name()), w.write(rows)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	written := w.table
	written.size = w.out.size
	written.read = func(ctx context.Context, span Span) ([]byte, error) {
		packed := make([]byte, span.Size)
		_, err := file.ReadAt(packed, span.Offset)
		return packed, errors.Join(err, ctx.Err())
	}
	return &written, nil
}

func (w *tableWriter) write(rows iter.Seq2[row, error]) error {
	for r, err := range rows {
		if err == nil {
			err = w.add(r)
		}
		if err != nil {
			return err
		}
	}
	if err := errors.Join(w.endPod(), w.endBlock()); err != nil {
		return err
	}
	head := w.encodeHead()
	if len(head) > maxHead || len(w.blocks) > maxBlocks {
		return errors.New("there are too many pods for one catalog")
	}
	_, err := w.out.Write(head)
	return err
}

func (w *tableWriter) add(r row) error {
	if r.key != w.podKey {
		if err := w.endPod(); err != nil {
			return err
		}
	}
	if !strings.HasPrefix(r.key, podRows) {
		return w.append(r)
	}
	pod, err := decodePod(r)
	if err == nil && w.pod != nil {
		w.pod.add(pod)
	} else {
		w.pod, w.podKey = pod, r.key
	}
	return err
}

func (w *tableWriter) endPod() error {
	pod, key := w.pod, w.podKey
	if pod == nil {
		return nil
	}
	w.pod, w.podKey = nil, ""
	return w.append(row{key: key, value: pod.encode()}, append(slices.Clip(pod.owners), pod.Name)...)
}

func (w *tableWriter) append(r row, names ...string) error {
	if r.key < w.lastKey {
		return badCatalog("its rows are out of order")
	}
	limit := memberBlock
	if strings.HasPrefix(r.key, podRows) {
		limit = podBlock
	}
	if len(w.content) > 0 && (len(w.content)+len(r.value) > limit || r.key[0] != w.lastKey[0]) {
		if err := w.endBlock(); err != nil {
			return err
		}
	}
	key := r.key
	if len(w.content) == 0 {
		w.current = block{first: key}
	} else if key == w.lastKey {
		key = ""
	}
	w.content, w.lastKey = appendText(appendText(w.content, key), r.value), r.key
	for _, name := range names {
		w.current.names = append(w.current.names, nameHash(name))
	}
	return nil
}

func (w *tableWriter) endBlock() error {
	if len(w.content) == 0 {
		return nil
	}
	b := w.current
	b.Offset = w.out.size
	err := writeMember(&w.out, w.content, gzip.BestSpeed)
	b.Size = w.out.size - b.Offset
	slices.Sort(b.names)
	b.names = slices.Clone(slices.Compact(b.names))
	w.blocks, w.content = append(w.blocks, b), w.content[:0]
	return err
}

// mergeTables writes one table with the rows of all whose keys have the prefix.
func mergeTables(ctx context.Context, tables []*table, prefix string) (*table, error) {
	type cursor struct {
		row
		next func() (row, error, bool)
	}
	var covered coverage
	var cursors []*cursor
	for _, t := range tables {
		covered.add(t.coverage)
		next, stop := iter.Pull2(t.rows(ctx, prefix))
		defer stop()
		cursors = append(cursors, &cursor{next: next})
	}
	// The cursors are sorted by key. One that has not begun has the empty key.
	return writeTable(covered, func(yield func(row, error) bool) {
		for len(cursors) > 0 {
			c := cursors[0]
			if c.key != "" && !yield(c.row, nil) {
				return
			}
			r, err, ok := c.next()
			if err != nil {
				yield(row{}, err)
				return
			}
			if c.row = r; !ok {
				cursors = cursors[1:]
				continue
			}
			for i := 1; i < len(cursors) && cursors[i].key < c.key; i++ {
				cursors[i-1], cursors[i] = cursors[i], c
			}
		}
	})
}
