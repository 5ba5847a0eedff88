package merge

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// agenda holds when to look at which nodes.
type agenda struct {
	mu  sync.Mutex
	due map[string][]time.Time
}

func (a *agenda) add(node string, delays ...time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.due[node] = nil
	for _, delay := range delays {
		a.due[node] = append(a.due[node], time.Now().Add(delay))
	}
}

// take returns the nodes that are due. The empty name stands for all.
func (a *agenda) take() (nodes []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for node, times := range a.due {
		later := slices.DeleteFunc(times, time.Now().After)
		if a.due[node] = later; len(later) < len(times) {
			nodes = append(nodes, node)
		}
	}
	maps.DeleteFunc(a.due, func(_ string, times []time.Time) bool { return len(times) == 0 })
	const manyNodes = 20
	if len(nodes) > manyNodes || slices.Contains(nodes, "") {
		return []string{""}
	}
	return nodes
}
