package merge

import (
	"fmt"
	"time"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
)

// deletedNodes fails a query only if it names a time that such a node reaches. Where nodes come and go all day, every query would fail otherwise.
func (r *report) deletedNodes(summary logapi.Summary, since time.Time) {
	switch note := DeletedNodesNote(summary, since); {
	case note == "":
	case since.IsZero():
		r.say(note)
	default:
		r.fault("%s", note)
	}
}

// DeletedNodesNote names the nodes that were deleted since then, or is empty.
// A zero since goes as far back as their archives would still reach, and an hour at least.
func DeletedNodesNote(summary logapi.Summary, since time.Time) string {
	if since.IsZero() {
		since = time.Now().Add(-max(summary.ArchiveTTL, time.Hour))
	}
	var names []string
	for _, node := range summary.DeletedNodes {
		if !node.Deleted.Before(since.Truncate(time.Second)) {
			names = append(names, node.Name)
		}
	}
	switch len(names) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("node %s was deleted at %s, so any pods that ran on it are missing", names[0], stamp(summary.DeletedNodes[0].Deleted))
	}
	return fmt.Sprintf("nodes %s were deleted, the last at %s, so any pods that ran on them are missing", clip.List(names), stamp(summary.DeletedNodes[0].Deleted))
}
