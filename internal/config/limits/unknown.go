package limits

import "github.com/sweepd/sweepd/internal/config/units"

// These stand for a limit that is not set and that the kubelet has not told. Neither is ever reached.
const (
	UnknownSize  = 2048 * units.Gi
	UnknownFiles = 1 << 20
)

// The kubelet prunes only when it rotates. So where a size makes sweepd rotate and
// the count is unknown, these bound a run's logs, far above what kubelets keep.
const (
	backstopTotal = units.Gi
	backstopFiles = 10
)

// HasSize reports whether sweepd rotates at all.
func (l Limits) HasSize() bool { return l.MaxSize != int64(UnknownSize) }

// IsKnown reports whether both of the limits that sweepd shares with the kubelet are known.
func (l Limits) IsKnown() bool { return l.HasSize() && l.MaxFiles != UnknownFiles }

// backstop returns the count of files for that size, which is lower than files only if the node's count is unknown.
func (p Policy) backstop(size units.Size, files int) int {
	if p.Node.MaxFiles != UnknownFiles || size == UnknownSize {
		return files
	}
	return min(files, max(int(backstopTotal/max(size, 1)), backstopFiles, p.FilesCeiling))
}
