package nodeobjects

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// marks holds the objects that the last sweep found stale, by their Node's name.
// They are in memory alone, so none outlives the watch that would clear it.
type marks struct {
	mu     sync.Mutex
	byNode map[string]map[types.UID]bool
}

// clearNode gives the objects of a Node a new grace.
func (m *marks) clearNode(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byNode, name)
}

// clear gives every object a new grace.
func (m *marks) clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.byNode = nil
}

func (m *marks) has(o object) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byNode[o.node][o.UID]
}

// replace marks the objects for which isStale says so, and no others.
// It holds the lock throughout, so that a Node that returns meanwhile clears the new marks.
func (m *marks) replace(objects []object, isStale func(o object, marked bool) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	byNode := map[string]map[types.UID]bool{}
	for _, o := range objects {
		if !isStale(o, m.byNode[o.node][o.UID]) {
			continue
		}
		if byNode[o.node] == nil {
			byNode[o.node] = map[types.UID]bool{}
		}
		byNode[o.node][o.UID] = true
	}
	m.byNode = byNode
}
