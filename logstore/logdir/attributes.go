package logdir

import "golang.org/x/sys/unix"

const (
	// readersAttribute is followed by a live file's name, and has how far that run's readers are.
	readersAttribute = "user.sweepd.readers."
	// largestAttribute is a block of ext4, which must hold all the attributes of a directory.
	largestAttribute = 4096
)

// SetReaders notes how far a run's readers are, or with nil that it has none. Where the filesystem cannot, the next agent starts afresh.
func (d *Dir) SetReaders(live string, note []byte) { d.setAttribute(readersAttribute+live, note) }

// Readers returns what SetReaders noted, or nil.
func (d *Dir) Readers(live string) []byte { return d.attribute(readersAttribute + live) }

// setAttribute leaves no outdated value behind if the new one does not fit.
func (d *Dir) setAttribute(name string, value []byte) {
	if value == nil || unix.Fsetxattr(d.fd, name, value, 0) != nil {
		_ = unix.Fremovexattr(d.fd, name)
	}
}

func (d *Dir) attribute(name string) []byte {
	value := make([]byte, largestAttribute)
	n, err := unix.Fgetxattr(d.fd, name, value)
	if err != nil {
		return nil
	}
	return value[:n]
}
