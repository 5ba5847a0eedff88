package server

import (
	"context"
	"slices"

	"github.com/sweepd/sweepd/logapi"
)

// disks is for callers who may read logs in all namespaces, since every namespace adds to a node's figures.
func (q *questions) disks(ctx context.Context, c call, node string) error {
	grant, err := q.access.authorizeLogs(ctx, c.caller, logapi.Selection{})
	if err != nil {
		return err
	}
	served := slices.DeleteFunc(q.directory.agents(node), func(a agent) bool { return !a.address.IsValid() })
	return q.search(ctx, c, grant, served, func(ctx context.Context, a agent, answer *logapi.Answer) (logapi.Summary, error) {
		// An agent's heartbeats go on while its disk hangs.
		ctx, cancel := context.WithTimeout(ctx, maxNodeTimeout)
		defer cancel()
		frames, err := q.agents.ask(ctx, a, question{what: logapi.Disks, timeout: c.nodeTimeout})
		if err != nil {
			return logapi.Summary{}, err
		}
		defer frames.Close()
		return logapi.ReadItems(frames, logapi.KindDisk, func(disk logapi.NodeDisk) {
			disk.Node = a.node
			_, _ = answer.Write(logapi.AppendJSON(nil, logapi.KindDisk, disk)) // The context ends if the caller has gone.
		})
	})
}
