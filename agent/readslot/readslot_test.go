package readslot

import (
	"context"
	"testing"

	"github.com/sweepd/sweepd/test/program"
)

func TestTheOldestReaderGivesWay(t *testing.T) {
	name := "@" + t.TempDir()
	evicted := make(chan int, 100)
	for reader := range Count + 3 {
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		program.Must(t, Take(ctx, name, func() {
			if ctx.Err() == nil {
				evicted <- reader
			}
			leave()
		}))
		if reader < Count && len(evicted) > 0 {
			t.Fatalf("reader %d had to evict another", reader)
		}
		if reader >= Count {
			if got := <-evicted; got != reader-Count {
				t.Fatalf("reader %d evicted %d", reader, got)
			}
		}
	}
}
