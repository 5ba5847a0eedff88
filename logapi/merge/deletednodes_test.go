package merge_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/merge"
)

// shrunkCluster is a node, and the memory of others.
type shrunkCluster struct {
	*node
	deleted []logapi.DeletedNode
}

func (c shrunkCluster) Find(ctx context.Context, selection logapi.Selection) (logapi.Found, error) {
	found, err := c.node.Find(ctx, selection)
	found.ArchiveTTL, found.DeletedNodes = 24*time.Hour, c.deleted
	return found, err
}

func TestDeletedNodesThatTheWindowReachesAreNamed(t *testing.T) {
	ago := func(hours time.Duration) time.Time { return time.Now().Add(-hours * time.Hour) }
	cluster := shrunkCluster{newNode(t), []logapi.DeletedNode{{Name: "node-b", Deleted: ago(2)}, {Name: "node-c", Deleted: ago(30)}}}
	cluster.write("web", 0, "1 stdout F hello")
	for _, test := range []struct {
		since time.Time
		note  string
		err   error
	}{
		{time.Time{}, "node node-b was deleted at ", nil},
		{ago(1), "", nil},
		{ago(3), "node node-b was deleted at ", merge.ErrIncomplete},
		{ago(48), "nodes node-b, node-c were deleted, the last at ", merge.ErrIncomplete},
	} {
		query := shop
		query.Filter.Since = test.since
		var lines, notes strings.Builder
		err := merge.Read(t.Context(), cluster, query, text{&lines, &notes})
		named := strings.Contains(notes.String(), "deleted at") || strings.Contains(notes.String(), "were deleted")
		if !errors.Is(err, test.err) || !strings.Contains(notes.String(), test.note) || named != (test.note != "") {
			t.Errorf("since %s: got %v and %q", test.since, err, &notes)
		}
	}
}
