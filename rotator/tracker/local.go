package tracker

// Local is one part's private data on each container. The container carries it, so it goes with that.
type Local[T any] struct {
	_ byte // Its address is the key, and values without a size may share one.
}

// Of returns the container's value, which starts as zero.
func (l *Local[T]) Of(c *Container) *T {
	value, known := c.locals.Load(l)
	if !known {
		value, _ = c.locals.LoadOrStore(l, new(T))
	}
	return value.(*T)
}
