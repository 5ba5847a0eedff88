package bucket

import (
	"context"
	"time"
)

// SetClock must come before any other call.
func (s *Store) SetClock(now func() time.Time) { s.now = now }

// Expirer returns one replica's deletion of packs.
func (s *Store) Expirer() func(context.Context) error {
	return (&expiry{Store: s, early: map[Keep]*earlyPacks{}}).run
}

const ColumnSize = columnSize

// WordTables returns the keys of a namespace's tables for an hour.
func (s *Store) WordTables(ctx context.Context, hour time.Time, namespace string) []string {
	return s.wordTables(ctx, wordsFolder(Keep{}, hour)+namespace+"/")
}
