package node

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/pause"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

// Reading is a request that has been found to have logs.
type Reading struct {
	runs    []history.Run
	options history.Options
	// seam may be nil. whole is true if nothing suggests that the runs had lines which the node lacks.
	seam  *logapi.Seam
	whole bool
}

// Open finds a request's runs. A pod that it hides gives the same error as one that never was.
func (n Node) Open(ctx context.Context, request logapi.Request) (*Reading, error) {
	key := podinfo.Key{Namespace: request.Namespace, Name: request.Pod, UID: request.UID}
	var runs []history.Run
	var whole bool
	err := n.Limits.InTurn(ctx, func() {
		// Finding the pod has reported what cannot be read.
		pod, _ := n.describe(key, func(podinfo.Pod) bool { return true }, nil)
		if pod != nil && !pod.Created.Before(request.NotBefore) {
			runs, _ = n.Files.Runs(logdir.Container{Pod: cri.Pod(key), Name: request.Container})
			whole = hasWhole(*pod, request)
		}
	})
	runs = slices.DeleteFunc(runs, func(run history.Run) bool { return run.Attempt < request.FirstRun || run.Attempt > request.LastRun })
	if at := request.Repeat - 1; at >= 0 && at < len(runs) {
		runs = runs[at : at+1]
	}
	if err == nil && len(runs) == 0 {
		err = logapi.Errorf(http.StatusNotFound, "the node no longer has these logs")
	}
	options := history.Options{Filter: request.Filter, Limits: n.Limits, Resume: request.Resume, Follow: request.Follow, Exited: n.Exited}
	return &Reading{runs: runs, options: options, seam: request.Seam, whole: whole}, err
}

func hasWhole(pod logapi.Pod, request logapi.Request) bool {
	whole := map[int]bool{}
	for _, container := range pod.Containers {
		for _, run := range container.Runs {
			isWanted := container.Name == request.Container && run.Attempt >= request.FirstRun && run.Attempt <= request.LastRun
			if isWanted && run.Files > 0 && run.Dropped == "" && !run.Started.IsZero() {
				whole[run.Attempt] = true
			}
		}
	}
	return len(whole) > request.LastRun-request.FirstRun
}

// read gives all the lines, or with a seam those that the log API has chosen.
func (r *Reading) read(ctx context.Context, out *Sender) error {
	if r.seam == nil {
		return history.Read(ctx, out, r.runs, r.options)
	}
	stretches, closeAll, err := history.Open(r.runs, r.options.Since)
	defer closeAll()
	all := logapi.Stretches{Whole: r.whole && err == nil}
	var chosen []*history.Stretch
	for _, s := range stretches {
		first, last, size := s.Bounds()
		described := logapi.Stretch{Attempt: s.Attempt, Start: nanoseconds(first), LastFile: nanoseconds(last), LastSize: size, Continues: s.Continues}
		all.List = append(all.List, described)
		at := slices.IndexFunc(r.seam.Only, described.Is)
		if at < 0 {
			continue
		}
		if r.seam.Only[at].Continues {
			s.Continues, s.ResumesAt = true, time.Time{}
		}
		chosen = append(chosen, s)
	}
	if out.Frames = logapi.AppendJSON(out.Frames, logapi.KindStretches, all); !r.seam.IsWithin(all) {
		return err
	}
	options := r.options
	options.Lead, options.Edges = r.seam.Lead, true
	return history.ReadStretches(ctx, out, chosen, options)
}

// nanoseconds is zero for the zero time.
func nanoseconds(at time.Time) int64 {
	if at.IsZero() {
		return 0
	}
	return at.UnixNano()
}

// Send writes the lines as frames. It leaves out the last frame if it is cut short.
func (r *Reading) Send(ctx context.Context, to io.Writer) error {
	out := NewSender(to)
	err := r.read(ctx, out)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		out.Warn(err.Error())
	}
	return out.End()
}

// Read implements logapi.Source.
func (n Node) Read(ctx context.Context, request logapi.Request) (io.ReadCloser, error) {
	reading, err := n.Open(ctx, request)
	if err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	go func() { _ = writer.CloseWithError(reading.Send(ctx, writer)) }()
	return reader, nil
}

// Changes implements logapi.Source. Listing one node is cheap, so it just says to look again.
func (Node) Changes(ctx context.Context, _ logapi.Selection, changed func(node string)) error {
	for changed(""); pause.For(ctx, time.Second); {
		changed("")
	}
	return ctx.Err()
}
