package logdir

import (
	"strings"

	"golang.org/x/sys/unix"
)

// heldAttribute has the last holds that were carried out for a container, one a line, so that the next agent does not repeat them.
const heldAttribute = "user.sweepd.held"

// SetLastHolds notes a few holds. Where the filesystem cannot, a restart renews them.
func (d *Dir) SetLastHolds(holds []string) {
	_ = unix.Fsetxattr(d.fd, heldAttribute, []byte(strings.Join(holds, "\n")), 0)
}

// LastHolds returns what SetLastHolds noted.
func (d *Dir) LastHolds() []string {
	var value [512]byte
	n, err := unix.Fgetxattr(d.fd, heldAttribute, value[:])
	if err != nil || n == 0 {
		return nil
	}
	return strings.Split(string(value[:n]), "\n")
}
