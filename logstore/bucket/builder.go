package bucket

import (
	"context"
	"slices"
	"strings"
	"time"
)

const (
	// spillSize is how many bytes of rows are sorted in memory, and fanIn how many tables of one size are merged.
	spillSize = 4 << 20
	fanIn     = 8
)

// builder makes tables of footers, in bounded memory.
type builder struct {
	pending coverage
	rows    []row
	size    int
	// tiers[i] has up to fanIn tables that were merged i times.
	tiers [][]*table
}

func (b *builder) add(key PackKey, footer *Footer) {
	b.pending.add(coverage{packs: 1, until: key.Until, nodes: map[string]time.Time{key.Node: key.At}})
	const rowWeight = 64
	for _, r := range rowsOf(key, footer) {
		b.rows, b.size = append(b.rows, r), b.size+len(r.key)+len(r.value)+rowWeight
	}
}

// skip counts a pack that is damaged.
func (b *builder) skip(key PackKey, cause error) {
	b.pending.add(coverage{packs: 1, until: key.Until, skipped: []string{cause.Error()}})
}

func (b *builder) flushIfFull(ctx context.Context) error {
	if b.size < spillSize {
		return nil
	}
	return b.flush(ctx)
}

// flush makes what was added part of tables. After an error it can be called again.
func (b *builder) flush(ctx context.Context) error {
	if b.pending.packs == 0 {
		return nil
	}
	slices.SortFunc(b.rows, func(a, b row) int { return strings.Compare(a.key, b.key) })
	written, err := writeTable(b.pending, func(yield func(row, error) bool) {
		for _, r := range b.rows {
			if !yield(r, nil) {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	b.pending, b.rows, b.size = coverage{}, nil, 0
	for tier := 0; ; tier++ {
		if tier == len(b.tiers) {
			b.tiers = append(b.tiers, nil)
		}
		if b.tiers[tier] = append(b.tiers[tier], written); len(b.tiers[tier]) < fanIn {
			return nil
		}
		if written, err = mergeTables(ctx, b.tiers[tier], ""); err != nil {
			return err
		}
		b.tiers[tier] = nil
	}
}

func (b *builder) tables() []*table { return slices.Concat(b.tiers...) }
