package logdir

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// droppedAttribute names the runs of a directory that have lost lines to a limit. As an
// extended attribute it needs no free inode, and neither the kubelet nor a collector sees it.
const (
	droppedAttribute = "user.sweepd.dropped"
	// maxMarked is more runs than the kubelet keeps.
	maxMarked = 8
)

// MarkDropped notes that a run no longer starts with its first line. Where the filesystem cannot, readers have to infer it.
func (d *Dir) MarkDropped(live string) {
	if marked := d.marked(); !slices.Contains(marked, live) {
		marked = append(marked[max(len(marked)+1-maxMarked, 0):], live)
		_ = unix.Fsetxattr(d.fd, droppedAttribute, []byte(strings.Join(marked, " ")), 0)
	}
}

// HasDropped reports whether the run was marked.
func (d *Dir) HasDropped(live string) bool { return slices.Contains(d.marked(), live) }

func (d *Dir) marked() []string {
	var value [256]byte
	n, err := unix.Fgetxattr(d.fd, droppedAttribute, value[:])
	if err != nil {
		return nil
	}
	return strings.Fields(string(value[:n]))
}
