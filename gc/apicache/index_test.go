package apicache

import (
	"slices"
	"testing"
)

func TestTheOwnerIndexFollowsAnObjectAndKeepsNothingAfterIt(t *testing.T) {
	pod := Key{Namespace: "shop", Name: "pod"}
	first, second := Key{Namespace: "shop", Name: "first"}, Key{Namespace: "shop", Name: "second"}
	var index OwnerIndex
	var from Key
	for _, to := range []Key{first, first, second} {
		index.Move(pod, from, to)
		if got := index.OwnedBy(to); !slices.Equal(got, []Key{pod}) || len(index.byOwner) != 1 {
			t.Errorf("after a move from %s to %s, the index has %v", from, to, index.byOwner)
		}
		from = to
	}
	index.Move(pod, from, Key{Namespace: "shop"})
	if len(index.byOwner) > 0 {
		t.Errorf("%v is left", index.byOwner)
	}
}
