package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sweepd/sweepd/test/program"
)

const (
	// stallTime is three of the steady pod's files, and fits in its total.
	stallTime   = 30 * time.Second
	searchPause = 5 * time.Second
)

// background is what goes on beside the soak's rounds. Its counts are for after stop.
type background struct {
	stop                             func()
	stalls, searches, failedSearches int
}

// startBackground stalls the steady pod's collector for half of the time, and keeps searching.
func startBackground(t program.T, c *churn) *background {
	ctx, cancel := context.WithCancel(context.Background())
	var loops sync.WaitGroup
	b := &background{stop: func() { cancel(); loops.Wait() }}
	t.Cleanup(b.stop)
	loops.Go(func() {
		wait.Until(func() {
			c.collector.PauseFor(stallTime)
			b.stalls++
		}, stallTime, ctx.Done())
	})
	loops.Go(func() {
		wait.Until(func() {
			b.searches++
			if err := searchRecentLine(c); err != nil {
				t.Logf("%v", err)
				b.failedSearches++
			}
		}, searchPause, ctx.Done())
	})
	return b
}

// searchRecentLine searches all namespaces, on the node and in the bucket, for the last line that the collector has delivered.
// The window keeps the work the same as the bucket fills, and leaves out the lines that a limit may drop in mid-search.
func searchRecentLine(c *churn) error {
	field := fmt.Sprint("seq=", c.collector.Last())
	output, err := program.Try("", c.plugin, "search", "--all-namespaces", "--since=1m", field)
	if err != nil {
		return err
	}
	if found := strings.Count(output, "/"+c.steady.Name+"/main] "+field+" "); found != 1 {
		return fmt.Errorf("a search found the steady pod's %s %d times in:\n%s", field, found, output)
	}
	return nil
}

func (b *background) judge() {
	atLeast("stalls of the steady pod's collector", float64(b.stalls), 1)
	atMost(fmt.Sprintf("searches, of %d, that failed or did not find their line once", b.searches), float64(b.failedSearches), 0)
}
