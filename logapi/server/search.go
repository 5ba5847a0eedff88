package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
)

// fanOut is how many agents one request asks at once.
const fanOut = 64

func (h *handlers) doctor(ctx context.Context, c call, node string) error {
	grant, err := h.access.authorizeDoctor(ctx, c.caller)
	if err != nil {
		return err
	}
	all := slices.DeleteFunc(h.directory.agents(node), func(a agent) bool { return !h.directory.runsLinux(a.node) })
	visit := func(ctx context.Context, a agent, answer *logapi.Answer) (logapi.Summary, error) {
		// An agent's heartbeats go on while its checks hang.
		limit := maxNodeTimeout + c.nodeTimeout
		ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("its checks did not end within %s", limit))
		defer cancel()
		asked := c.agentRequest(logapi.Doctor, nil)
		return relay(ctx, h.agents, a, asked, answer, logapi.KindDoctorReport, func(report *logapi.DoctorReport) bool {
			report.Node = a.node
			return true
		})
	}
	return h.search(ctx, c, search{grant: grant, node: node, agents: all, visit: visit})
}

// disks is for callers who may read logs in all namespaces, since every namespace adds to a node's figures.
func (h *handlers) disks(ctx context.Context, c call, node string) error {
	grant, err := h.access.authorizeLogs(ctx, c.caller, logapi.Selection{})
	if err != nil {
		return err
	}
	served := slices.DeleteFunc(h.directory.agents(node), func(a agent) bool { return !a.address.IsValid() })
	visit := func(ctx context.Context, a agent, answer *logapi.Answer) (logapi.Summary, error) {
		// An agent's heartbeats go on while its disk hangs.
		ctx, cancel := context.WithTimeout(ctx, maxNodeTimeout)
		defer cancel()
		asked := c.agentRequest(logapi.Disks, nil)
		return relay(ctx, h.agents, a, asked, answer, logapi.KindDisk, func(disk *logapi.NodeDisk) bool {
			disk.Node = a.node
			return true
		})
	}
	return h.search(ctx, c, search{grant: grant, node: node, agents: served, visit: visit})
}

// relay asks one agent, and passes on the items that accept returns true for. It may change them.
func relay[T logapi.Pod | logapi.DoctorReport | logapi.NodeDisk](
	ctx context.Context, agents agents, to agent, asked agentRequest, answer *logapi.Answer, kind logapi.Kind, accept func(*T) bool,
) (logapi.Summary, error) {
	frames, err := agents.ask(ctx, to, asked)
	if err != nil {
		return logapi.Summary{}, err
	}
	defer frames.Close()
	return logapi.ReadItems(frames, kind, func(item T) {
		if accept(&item) {
			_, _ = answer.Write(logapi.AppendJSON(nil, kind, item)) // The context ends if the caller has gone.
		}
	})
}

// search is a request that goes to several agents.
type search struct {
	grant grant
	// node is empty unless the caller named one.
	node   string
	agents []agent
	// visit asks one agent, and passes its items on.
	visit        func(context.Context, agent, *logapi.Answer) (logapi.Summary, error)
	deletedNodes []logapi.DeletedNode
	// visitBucket may be nil. It may change deletedNodes.
	visitBucket func(context.Context, *logapi.Answer) logapi.Summary
}

// search visits the agents, and ends the answer with their summary.
func (h *handlers) search(ctx context.Context, c call, s search) error {
	if len(s.agents) == 0 && s.visitBucket == nil {
		return h.noSuchNode(s.node)
	}
	if len(s.agents) > 1 || s.visitBucket != nil && s.node == "" {
		release, ok := h.searches.Acquire(ctx, c.account(), 4*slotWait)
		if !ok {
			return logapi.Errorf(http.StatusTooManyRequests, "the log API is busy with other searches; try again")
		}
		defer release()
	}
	ctx, cancel := h.access.whileAuthorized(ctx, s.grant)
	defer cancel()

	answer := logapi.StartAnswer(c.w)
	answer.Stream(ctx, func(ctx context.Context) error {
		var mu sync.Mutex
		var total, stored logapi.Summary
		var visits errgroup.Group
		visits.SetLimit(fanOut)
		if s.visitBucket != nil {
			visits.Go(func() error {
				stored = s.visitBucket(ctx, answer)
				return nil
			})
		}
		for _, a := range s.agents {
			visits.Go(func() error {
				if ctx.Err() != nil {
					return ctx.Err()
				}
				summary, err := s.visit(ctx, a, answer)
				mu.Lock()
				defer mu.Unlock()
				total.Add(summaryOfNode(a.node, summary, err))
				return nil
			})
		}
		if err := visits.Wait(); err != nil {
			return err
		}
		total.Add(stored)
		total.DeletedNodes = s.deletedNodes
		return writeSummary(answer, total)
	})
	return nil
}

// summaryOfNode limits an agent's summary to its own node, and to one short problem.
func summaryOfNode(node string, summary logapi.Summary, err error) logapi.Summary {
	if err != nil {
		summary = logapi.Summary{Problems: []logapi.Problem{{Message: err.Error()}}}
	}
	summary.Answered, summary.WithoutArchive = min(summary.Answered, 1), min(summary.WithoutArchive, 1)
	summary.DeletedNodes, summary.Bucket, summary.BucketTTL, summary.Notes = nil, false, 0, nil
	if len(summary.Problems) > 0 {
		summary.Problems = []logapi.Problem{{Node: node, Message: clip.Message(summary.Problems[0].Message)}}
	}
	return summary
}

// writeSummary sends the problems in parts, since those of thousands of nodes do not fit one frame.
func writeSummary(answer *logapi.Answer, summary logapi.Summary) error {
	slices.SortFunc(summary.Problems, func(a, b logapi.Problem) int { return strings.Compare(a.Node, b.Node) })
	var frames []byte
	for problems := range slices.Chunk(summary.Problems, 100) {
		frames = logapi.AppendJSON(frames, logapi.KindSummary, logapi.Summary{Problems: problems})
	}
	summary.Problems = nil
	_, err := answer.Write(logapi.AppendJSON(frames, logapi.KindSummary, summary))
	return err
}
