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
