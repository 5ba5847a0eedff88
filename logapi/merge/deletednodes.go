package merge

import (
	"fmt"
	"strings"
	"time"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
)

// deletedNodes fails a query only if it names a time that a node reaches whose logs are lost. Where nodes come and go all day,
// every query would fail otherwise.
func (r *report) deletedNodes(summary logapi.Summary, since time.Time) {
	lost, sent := deletedSince(summary, since)
	switch note := lostNote(lost); {
	case note == "":
	case since.IsZero():
		r.say(note)
	default:
		r.fault("%s", note)
	}
	if note := sentNote(sent); note != "" {
		r.say(note)
	}
}

// DeletedNodesNote names the nodes that were deleted since then, or is empty.
// A zero since goes as far back as their archives would still reach, and an hour at least.
func DeletedNodesNote(summary logapi.Summary, since time.Time) string {
	lost, sent := deletedSince(summary, since)
	return strings.Trim(lostNote(lost)+"; "+sentNote(sent), "; ")
}

// deletedSince tells the nodes that have sent to a bucket from those that have not.
func deletedSince(summary logapi.Summary, since time.Time) (lost, sent []logapi.DeletedNode) {
	if since.IsZero() {
		since = time.Now().Add(-max(summary.ArchiveTTL, time.Hour))
	}
	for _, node := range summary.DeletedNodes {
		switch {
		case node.Deleted.Before(since.Truncate(time.Second)):
		case node.LastSent.IsZero():
			lost = append(lost, node)
		default:
			sent = append(sent, node)
		}
	}
	return lost, sent
}

func lostNote(nodes []logapi.DeletedNode) string {
	var names []string
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	switch len(names) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("node %s was deleted at %s, so any pods that ran on it are missing", names[0], stamp(nodes[0].Deleted))
	}
	return fmt.Sprintf("nodes %s were deleted, the last at %s, so any pods that ran on them are missing", clip.List(names), stamp(nodes[0].Deleted))
}

func sentNote(nodes []logapi.DeletedNode) string {
	var names []string
	for _, node := range nodes {
		names = append(names, node.Name+" until "+stamp(node.LastSent))
	}
	switch len(names) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("node %s was deleted at %s; the bucket has what it sent until %s", nodes[0].Name, stamp(nodes[0].Deleted), stamp(nodes[0].LastSent))
	}
	return "nodes were deleted; the bucket has what they sent: " + clip.List(names)
}
