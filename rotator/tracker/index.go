package tracker

import (
	"maps"
	"slices"
	"sync"
)

// Index holds the containers whose logs the rotator manages. Its zero value is empty.
type Index struct {
	mu   sync.Mutex
	byID map[string]*Container
	// byDir values are replaced, never changed, so callers may keep them.
	byDir map[string][]*Container
}

func (i *Index) add(c *Container) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.byID == nil {
		i.byID, i.byDir = map[string]*Container{}, map[string][]*Container{}
	}
	i.byID[c.ID] = c
	i.byDir[c.Dir] = append(slices.Clip(i.byDir[c.Dir]), c)
}

func (i *Index) remove(c *Container) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.byID[c.ID] != c {
		return
	}
	delete(i.byID, c.ID)
	i.byDir[c.Dir] = slices.DeleteFunc(slices.Clone(i.byDir[c.Dir]), func(other *Container) bool { return other == c })
	if len(i.byDir[c.Dir]) == 0 {
		delete(i.byDir, c.Dir)
	}
}

// Get returns the container with that ID, or nil.
func (i *Index) Get(id string) *Container {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.byID[id]
}

// All returns every container.
func (i *Index) All() []*Container {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.AppendSeq(make([]*Container, 0, len(i.byID)), maps.Values(i.byID))
}

// In returns the containers whose logs are in dir.
func (i *Index) In(dir string) []*Container {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.byDir[dir]
}

// Writer returns the container whose live file this is, or nil.
func (i *Index) Writer(dir, live string) *Container {
	for _, c := range i.In(dir) {
		if c.Live == live {
			return c
		}
	}
	return nil
}
