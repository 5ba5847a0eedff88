package apicache

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/sweepd/sweepd/internal/pause"
)

const (
	firstRetry = 250 * time.Millisecond
	maxRetry   = 10 * time.Second
	watchTime  = 5 * time.Minute
)

var errNotListed = errors.New("not listed yet")

// Key names an object.
type Key = types.NamespacedName

// Options configure a Cache that reads objects of type O, and keeps a T of each.
type Options[O metav1.Object, T any] struct {
	// Resource is a name for Client.Resolve.
	Resource string
	// Typed picks the client for whole objects. If it is nil, only metadata is
	// read, and O must be *metav1.PartialObjectMetadata.
	Typed func(Clients) Source
	// Unstructured reads whole objects of any kind, as *unstructured.Unstructured, if Typed is nil.
	Unstructured bool
	// LabelSelector and FieldSelector may be empty.
	LabelSelector, FieldSelector string
	// Trim returns what to keep of an object, or nil for nothing. Nobody may change the result later.
	Trim func(Resource, O) *T
	// OnChange, if set, hears of each change once the cache shows it, and of every
	// object again after a new listing. before is nil for a new entry, after for
	// one that went. Calls come one at a time, and must not block.
	OnChange func(key Key, before, after *T)
	// OnListed, if set, is called after each complete listing, before the cache is Synced.
	OnListed func()
	// OnSynced, if set, is called after each complete listing.
	OnSynced func()
}

// Cache follows one resource in all namespaces. It stands in for an informer,
// which holds a whole listing in memory where the server cannot stream one,
// keeps an entry for every object, and does not say why it is not synced.
type Cache[T any] struct {
	client *Client
	name   string
	// follow and load are methods of the reflector.
	follow, load func(context.Context) error

	mu       sync.RWMutex
	entries  map[Key]*T
	resource Resource
	problem  error
}

// New returns a cache that is empty until it runs.
func New[O metav1.Object, T any](client *Client, options Options[O, T]) *Cache[T] {
	cache := &Cache[T]{client: client, name: options.Resource, entries: map[Key]*T{}, problem: errNotListed}
	cache.follow = reflector[O, T]{cache, options}.listAndWatch
	cache.load = reflector[O, T]{cache, options}.listOnce
	return cache
}

// Get returns an object's entry, or nil.
func (c *Cache[T]) Get(key Key) *T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.entries[key]
}

// Keys returns the keys of all entries.
func (c *Cache[T]) Keys() []Key { return c.KeysIn(metav1.NamespaceAll) }

// KeysIn returns the keys of the entries in a namespace, or of all for metav1.NamespaceAll.
func (c *Cache[T]) KeysIn(namespace string) (keys []Key) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for key := range c.entries {
		if namespace == metav1.NamespaceAll || key.Namespace == namespace {
			keys = append(keys, key)
		}
	}
	return keys
}

// Resource returns what the name resolved to. It is known before the first entry is.
func (c *Cache[T]) Resource() Resource {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.resource
}

// Synced reports whether the cache is complete and follows changes. Only then does a missing entry mean anything.
func (c *Cache[T]) Synced() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.problem == nil
}

// Ready returns an error before the first listing, and while the API server is
// out of reach. A missing, broken or forbidden resource is none: it must stop no other.
func (c *Cache[T]) Ready() error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if unreachable(c.problem) {
		return fmt.Errorf("%s: %w", c.name, c.problem)
	}
	return nil
}

// Run follows the resource until ctx ends, and starts over after any failure.
func (c *Cache[T]) Run(ctx context.Context) {
	defer c.client.Forget(c.name)
	backoff := wait.Backoff{Duration: firstRetry, Cap: maxRetry, Factor: 2, Jitter: 0.2, Steps: math.MaxInt}
	delay := backoff.DelayWithReset(clock.RealClock{}, time.Minute)
	for ctx.Err() == nil {
		switch err := c.follow(ctx); {
		case ctx.Err() != nil:
		case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
			c.setProblem(errNotListed) // The server has forgotten where we were, which is no fault.
		default:
			c.setProblem(err)
			c.client.Report(c.name, err)
		}
		pause.For(ctx, delay())
	}
}

// Load lists the resource once, in place of Run. After it, the cache counts as Synced.
func (c *Cache[T]) Load(ctx context.Context) error {
	if err := c.load(ctx); err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	return nil
}

func (c *Cache[T]) setProblem(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.problem = err
}
