package agent

import (
	"context"
	"testing"

	"github.com/sweepd/sweepd/test/program"
)

func TestTheOldestReaderGivesWay(t *testing.T) {
	name := "@" + t.TempDir()
	evicted := make(chan int, 100)
	for reader := range ReadSlots + 3 {
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		program.Must(t, TakeReadSlot(ctx, name, func() {
			if ctx.Err() == nil {
				evicted <- reader
			}
			leave()
		}))
		if reader < ReadSlots && len(evicted) > 0 {
			t.Fatalf("reader %d had to evict another", reader)
		}
		if reader >= ReadSlots {
			if got := <-evicted; got != reader-ReadSlots {
				t.Fatalf("reader %d evicted %d", reader, got)
			}
		}
	}
}
