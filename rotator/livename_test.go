package rotator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/sweepd/sweepd/test/embedded"
)

func TestOnContainerdTheLiveFileIsNeverAbsent(t *testing.T) {
	f := parallel(t)
	c := f.pod("web")
	f.before = func(step string) error {
		if _, err := os.Stat(c.Path); err != nil {
			t.Errorf("before the step %q: %v", step, err)
		}
		return nil
	}
	f.runtime.OnReopen(func(_ context.Context, _ string, reopen func() error) error {
		return errors.Join(f.before("reopen"), reopen())
	})
	f.start()
	f.fill(c, 3)
}

func TestOnCRIOTheLiveFileIsAbsentOnlyUntilItsWriterIsKnownToReplaceIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, embedded.CRIO)
	c := f.pod("web")
	var mu sync.Mutex
	var present []bool
	f.runtime.OnReopen(func(_ context.Context, _ string, reopen func() error) error {
		mu.Lock()
		defer mu.Unlock()
		_, err := os.Stat(c.Path)
		present = append(present, err == nil)
		return reopen()
	})
	f.start()
	f.fill(c, 3)
	f.awaitShape(c, "L P P P")
	f.whole(c)
	mu.Lock()
	defer mu.Unlock()
	if got := fmt.Sprint(present); got != "[false true true]" {
		t.Errorf("the live file was there at the reopens: %s", got)
	}
}

func TestAWriterThatTruncatesNeverFindsAFileToTruncate(t *testing.T) {
	t.Parallel()
	f := newFixture(t, embedded.ConmonRS)
	c := f.pod("web")
	f.start()
	f.fill(c, 3)
	f.whole(c)
}
