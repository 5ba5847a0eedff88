package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
)

const (
	// fanOut is how many agents one request asks at once.
	fanOut = 64
	// maxUnservedChecks bounds the listings of pods for nodes that have no agent.
	maxUnservedChecks = 32
)

func (h *handlers) find(ctx context.Context, c call, selection logapi.Selection) error {
	grant, err := h.access.authorizeLogs(ctx, c.caller, selection)
	if err != nil {
		return err
	}
	all, unserved := h.directory.agents(selection.Node), 0
	for _, a := range all {
		if !a.address.IsValid() {
			unserved++
		}
	}
	asked := agentRequest{logapi.Find, selection.Namespace, selection.Values(), c.nodeTimeout}
	return h.search(ctx, c, grant, all, func(ctx context.Context, a agent, answer *logapi.Answer) (logapi.Summary, error) {
		if !a.address.IsValid() && unserved <= maxUnservedChecks && h.hasNoPod(ctx, selection, a.node) {
			return logapi.Summary{}, nil
		}
		return relay(ctx, h.agents, a, asked, answer, logapi.KindPod, func(pod *logapi.Pod) bool {
			pod.Node = a.node
			return selection.MatchesName(pod.Namespace, pod.Name) && !pod.Created.Before(grant.notBefore(pod.Namespace))
		})
	})
}

// hasNoPod reports whether a node is sure to run no pod of the selection. Owners name their pods after themselves.
func (h *handlers) hasNoPod(ctx context.Context, selection logapi.Selection, node string) bool {
	selection.Node = node
	options := listOptions(selection)
	options.ResourceVersion = "0"
	list, err := h.pods.Pods(selection.Namespace).List(ctx, options)
	const ownerPrefixLength = 40 // A long owner's name is cut short in its pods' names.
	prefix := selection.Owner.Name[:min(len(selection.Owner.Name), ownerPrefixLength)]
	return err == nil && !slices.ContainsFunc(list.Items, func(pod corev1.Pod) bool { return strings.HasPrefix(pod.Name, prefix) })
}

func (h *handlers) doctor(ctx context.Context, c call, node string) error {
	grant, err := h.access.authorizeDoctor(ctx, c.caller)
	if err != nil {
		return err
	}
	all := slices.DeleteFunc(h.directory.agents(node), func(a agent) bool { return !h.directory.runsLinux(a.node) })
	return h.search(ctx, c, grant, all, func(ctx context.Context, a agent, answer *logapi.Answer) (logapi.Summary, error) {
		// An agent's heartbeats go on while its checks hang.
		limit := maxNodeTimeout + c.nodeTimeout
		ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("its checks did not end within %s", limit))
		defer cancel()
		asked := agentRequest{route: logapi.Doctor, timeout: c.nodeTimeout}
		return relay(ctx, h.agents, a, asked, answer, logapi.KindDoctorReport, func(report *logapi.DoctorReport) bool {
			report.Node = a.node
			return true
		})
	})
}

// disks is for callers who may read logs in all namespaces, since every namespace adds to a node's figures.
func (h *handlers) disks(ctx context.Context, c call, node string) error {
	grant, err := h.access.authorizeLogs(ctx, c.caller, logapi.Selection{})
	if err != nil {
		return err
	}
	served := slices.DeleteFunc(h.directory.agents(node), func(a agent) bool { return !a.address.IsValid() })
	return h.search(ctx, c, grant, served, func(ctx context.Context, a agent, answer *logapi.Answer) (logapi.Summary, error) {
		// An agent's heartbeats go on while its disk hangs.
		ctx, cancel := context.WithTimeout(ctx, maxNodeTimeout)
		defer cancel()
		asked := agentRequest{route: logapi.Disks, timeout: c.nodeTimeout}
		return relay(ctx, h.agents, a, asked, answer, logapi.KindDisk, func(disk *logapi.NodeDisk) bool {
			disk.Node = a.node
			return true
		})
	})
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

// visit asks one agent, and passes its items on.
type visit func(context.Context, agent, *logapi.Answer) (logapi.Summary, error)

// search visits the agents, and ends the answer with their summary.
func (h *handlers) search(ctx context.Context, c call, grant grant, agents []agent, visit visit) error {
	if len(agents) == 0 {
		return logapi.Errorf(http.StatusNotFound, "there is no such node")
	}
	if len(agents) > 1 {
		release, ok := h.searches.Acquire(ctx, c.caller.GetName(), 4*slotWait)
		if !ok {
			return logapi.Errorf(http.StatusTooManyRequests, "the log API is busy with other searches; try again")
		}
		defer release()
	}
	ctx, cancel := h.access.whileAuthorized(ctx, grant)
	defer cancel()

	answer := logapi.StartAnswer(c.w)
	answer.Stream(ctx, func(ctx context.Context) error {
		var mu sync.Mutex
		var total logapi.Summary
		var visits errgroup.Group
		visits.SetLimit(fanOut)
		for _, a := range agents {
			visits.Go(func() error {
				if ctx.Err() != nil {
					return ctx.Err()
				}
				summary, err := visit(ctx, a, answer)
				mu.Lock()
				defer mu.Unlock()
				total.Add(summaryOfNode(a.node, summary, err))
				return nil
			})
		}
		if err := visits.Wait(); err != nil {
			return err
		}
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
