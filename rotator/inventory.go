package rotator

import (
	"maps"
	"slices"
	"sync"
)

// inventory holds the containers whose logs the rotator looks after.
type inventory struct {
	mu   sync.Mutex
	byID map[string]*container
	// byDir values are replaced, never changed, so callers may keep them.
	byDir map[string][]*container
}

func (i *inventory) add(c *container) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.byID == nil {
		i.byID, i.byDir = map[string]*container{}, map[string][]*container{}
	}
	i.byID[c.id] = c
	i.byDir[c.dir] = append(slices.Clip(i.byDir[c.dir]), c)
}

func (i *inventory) remove(c *container) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.byID[c.id] != c {
		return
	}
	delete(i.byID, c.id)
	i.byDir[c.dir] = slices.DeleteFunc(slices.Clone(i.byDir[c.dir]), func(other *container) bool { return other == c })
	if len(i.byDir[c.dir]) == 0 {
		delete(i.byDir, c.dir)
	}
}

func (i *inventory) get(id string) *container {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.byID[id]
}

func (i *inventory) all() []*container {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Collect(maps.Values(i.byID))
}

func (i *inventory) in(dir string) []*container {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.byDir[dir]
}

// owner returns the container whose live file this is, or nil.
func (i *inventory) owner(dir, live string) *container {
	for _, c := range i.in(dir) {
		if c.live == live {
			return c
		}
	}
	return nil
}
