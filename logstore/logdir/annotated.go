package logdir

import "golang.org/x/sys/unix"

// annotatedAttribute has the last change to the annotations that set a container's limits, for the next agent.
const annotatedAttribute = "user.sweepd.annotated"

// SetAnnotated notes that change. Where the filesystem cannot, the next agent takes its own start for the time of it.
func (d *Dir) SetAnnotated(change []byte) { _ = unix.Fsetxattr(d.fd, annotatedAttribute, change, 0) }

// Annotated returns what SetAnnotated noted, or nil.
func (d *Dir) Annotated() []byte {
	value := make([]byte, 2048)
	n, err := unix.Fgetxattr(d.fd, annotatedAttribute, value)
	if err != nil {
		return nil
	}
	return value[:n]
}
