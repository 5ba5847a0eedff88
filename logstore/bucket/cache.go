package bucket

import (
	"sync"

	"k8s.io/utils/lru"
)

// cacheKey has a zero span for a catalog's head.
type cacheKey struct {
	key  string
	span Span
}

// cacheEntry is a head, with the whole catalog if that is small, or some blocks.
type cacheEntry struct {
	table  *table
	bytes  []byte
	weight int
}

// cache keeps the cacheSize bytes that were used last. Its zero value is ready.
type cache struct {
	mu      sync.Mutex
	entries *lru.Cache
	weight  int
}

func (c *cache) get(key cacheKey) (cacheEntry, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = lru.NewWithEvictionFunc(0, func(_ lru.Key, entry any) { c.weight -= entry.(cacheEntry).weight })
	}
	entry, exists := c.entries.Get(key)
	found, _ := entry.(cacheEntry)
	return found, exists
}

// put must follow a get.
func (c *cache) put(key cacheKey, entry cacheEntry, weight int) {
	const overhead = 256
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	entry.weight = weight + overhead
	c.entries.Add(key, entry)
	for c.weight += entry.weight; c.weight > cacheSize; {
		c.entries.RemoveOldest()
	}
}
