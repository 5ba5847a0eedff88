package apicache

import (
	"maps"
	"slices"
	"sync"
)

// OwnerIndex finds objects by their owner, such as the pods of a Job.
// Its zero value is empty, and it is safe for concurrent use.
type OwnerIndex struct {
	mu      sync.Mutex
	byOwner map[Key]map[Key]bool
}

// Move takes an object from one owner to another. An owner without a name stands for none.
func (x *OwnerIndex) Move(object, from, to Key) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.byOwner[from], object)
	if len(x.byOwner[from]) == 0 {
		delete(x.byOwner, from)
	}
	if to.Name == "" {
		return
	}
	if x.byOwner == nil {
		x.byOwner = map[Key]map[Key]bool{}
	}
	if x.byOwner[to] == nil {
		x.byOwner[to] = map[Key]bool{}
	}
	x.byOwner[to][object] = true
}

// OwnedBy returns the keys of an owner's objects.
func (x *OwnerIndex) OwnedBy(owner Key) []Key {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Collect(maps.Keys(x.byOwner[owner]))
}
