package history

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/test/logtext"
	"github.com/sweepd/sweepd/test/program"
)

// twoUsers returns the limits of two users who do not share a lane.
func twoUsers() (greedy, other Limits) {
	greedy = NewLimits(256 << 10).For("greedy")
	for i := 0; other.lane == nil || other.lane == greedy.lane; i++ {
		other = greedy.For(fmt.Sprint("user-", i))
	}
	return greedy, other
}

// sharingOutput gives another user a turn at each flush, which also is when a node shows that it lives.
type sharingOutput struct {
	Output
	turn func() error
}

func (o sharingOutput) FlushIfDue() error { return o.turn() }

func TestOtherUsersGetTurnsWhileOneLongLineIsMatched(t *testing.T) {
	// The second line never ends, so it is matched after the last block.
	for _, ending := range []string{"", "+"} {
		f := newFixture(t)
		f.write(live, strings.Repeat("a", 30<<10)+ending)
		runs, err := f.Runs(app)
		program.Must(t, err)

		greedy, other := twoUsers()
		turns := 0
		out := sharingOutput{&logtext.Output{To: io.Discard}, func() error { return other.InTurn(t.Context(), func() { turns++ }) }}
		search := filter.Filter{Tail: -1, Include: []string{`[a-z ]{490}[0-9]`}}
		program.Must(t, Read(t.Context(), out, runs, Options{Filter: search, Limits: greedy}))
		if turns < 50 {
			t.Errorf("with the ending %q, the other user got %d turns", ending, turns)
		}
	}
}

func TestAUserWaitsForOneTurnOfAnotherHoweverManyReadsThatHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		greedy, other := twoUsers()
		var order []string
		proceed := make(chan struct{})
		queue := func(limits Limits, name string) {
			go func() {
				_ = limits.InTurn(t.Context(), func() { // The context outlasts every turn.
					order = append(order, name)
					<-proceed
				})
			}()
			synctest.Wait()
		}
		for range 10 {
			queue(greedy, "greedy")
		}
		queue(other, "other")
		close(proceed)
		synctest.Wait()
		if len(order) != 11 || slices.Index(order, "other") != 1 {
			t.Errorf("the turns went to %s", order)
		}
	})
}
