package podinfo

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
)

var markSeed = maphash.MakeSeed()

// Clues are what all the pods that a query wants have in common. Each may be empty.
type Clues struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	// Owner is the name of any of the pod's owners.
	Owner  string            `json:"owner"`
	Labels map[string]string `json:"labels"`
}

// marks are the hashes of a pod's owners' names and of its labels.
type marks []uint32

func marksOf(owners []Owner, labels map[string]string) marks {
	all := make(marks, 0, len(owners)+len(labels))
	for _, owner := range owners {
		all = append(all, uint32(maphash.String(markSeed, owner.Name)))
	}
	for key, value := range labels {
		all = append(all, uint32(maphash.String(markSeed, key+"="+value)))
	}
	return all
}

func (c Clues) marks() marks {
	if c.Owner == "" {
		return marksOf(nil, c.Labels)
	}
	return marksOf([]Owner{{Name: c.Owner}}, c.Labels)
}

func (m marks) include(wanted marks) bool {
	return !slices.ContainsFunc(wanted, func(mark uint32) bool { return !slices.Contains(m, mark) })
}

// Index rules records out without reading them. It is in memory only, and is for the store's one writer,
// who saves and removes through it. Find may be called at any time, and the other methods one at a time.
type Index struct {
	store Store
	// unread are the records that Read has yet to try.
	unread []Key

	mu sync.Mutex
	// records is nil until the store has been listed. A record that is unread or damaged has nil, and is never ruled out.
	records map[Key]marks
}

// NewIndex returns an index that knows nothing until List is called.
func NewIndex(store Store) *Index { return &Index{store: store} }

// List returns the store's records, and takes in those that someone else has added or removed.
func (x *Index) List() ([]Key, error) {
	keys, err := x.store.Keys()
	if err != nil {
		return nil, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.records == nil {
		x.records = make(map[Key]marks, len(keys))
	}
	for _, key := range keys {
		if _, known := x.records[key]; !known {
			x.records[key] = nil
			x.unread = append(x.unread, key)
		}
	}
	if len(x.records) > len(keys) {
		x.forgetAllBut(keys)
	}
	return keys, nil
}

// forgetAllBut needs the lock.
func (x *Index) forgetAllBut(keys []Key) {
	present := make(map[Key]bool, len(keys))
	for _, key := range keys {
		present[key] = true
	}
	maps.DeleteFunc(x.records, func(key Key, _ marks) bool { return !present[key] })
}

// Read reads the unread records until ctx ends, and reports whether none is left.
func (x *Index) Read(ctx context.Context) (done bool) {
	for ; len(x.unread) > 0; x.unread = x.unread[1:] {
		if ctx.Err() != nil {
			return false
		}
		if pod, err := x.store.Load(x.unread[0]); err == nil {
			x.note(pod)
		}
	}
	x.unread = nil
	return true
}

func (x *Index) note(pod Pod) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.records != nil {
		x.records[pod.Key()] = marksOf(pod.Owners, pod.Labels)
	}
}

// Save replaces a record.
func (x *Index) Save(pod Pod) error {
	if err := x.store.Save(pod); err != nil {
		return err
	}
	x.note(pod)
	return nil
}

// Remove removes a record.
func (x *Index) Remove(key Key) error {
	if err := x.store.Remove(key); err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.records, key)
	return nil
}

// Find returns every record that fits the clues, and perhaps others. known is false until the store has been listed.
func (x *Index) Find(clues Clues) (keys []Key, known bool) {
	wanted := clues.marks()
	x.mu.Lock()
	defer x.mu.Unlock()
	for key, has := range x.records {
		if (has == nil || has.include(wanted)) && clues.fitName(key) {
			keys = append(keys, key)
		}
	}
	return keys, x.records != nil
}

func (c Clues) fitName(key Key) bool {
	return (c.Namespace == "" || c.Namespace == key.Namespace) && (c.Pod == "" || c.Pod == key.Name)
}
