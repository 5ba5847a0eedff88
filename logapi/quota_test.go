package logapi

import (
	"fmt"
	"testing"
)

// takeAll takes slots until it is refused one, and returns how to release each.
func takeAll(t *testing.T, quota *Quota, caller Caller) (releases []func()) {
	for {
		release, ok := quota.Acquire(t.Context(), caller, 0)
		if !ok {
			return releases
		}
		releases = append(releases, release)
	}
}

func TestSlotsAreSharedByUser(t *testing.T) {
	quota := NewQuota(32)
	first := takeAll(t, quota, Caller{"greedy", "a"})
	got := []int{len(first)}
	for _, caller := range []Caller{{"greedy", "b"}, {"second", "c"}, {"third", "d"}} {
		got = append(got, len(takeAll(t, quota, caller)))
	}
	for _, release := range first {
		release()
	}
	got = append(got, len(takeAll(t, quota, Caller{"fourth", "a"})))
	if fmt.Sprint(got) != "[24 0 6 1 18]" {
		t.Errorf("the callers got %d slots", got)
	}
}

func TestManyAccountsOfOneNamespaceLeaveSlotsForOthers(t *testing.T) {
	quota, taken := NewQuota(32), 0
	for i := range 40 {
		taken += len(takeAll(t, quota, Caller{fmt.Sprint("account-", i), "greedy"}))
	}
	if left := len(takeAll(t, quota, Caller{"other", "other"})); taken != 28 || left != 3 {
		t.Errorf("the namespace took %d slots, and left %d to another", taken, left)
	}
}
