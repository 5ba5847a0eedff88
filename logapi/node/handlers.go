package node

import (
	"context"
	"net/http"

	"github.com/sweepd/sweepd/logapi"
)

// handler returns an error only before it has begun to answer.
type handler func(http.ResponseWriter, *http.Request, logapi.Caller) error

func (e *Endpoint) admit(w http.ResponseWriter, r *http.Request, answer handler) error {
	query := r.URL.Query()
	caller := logapi.Caller{User: query.Get("user"), Namespace: query.Get("namespace")}
	release, ok := e.requests.Acquire(r.Context(), caller, 0)
	if !ok {
		return e.tooManyStreams()
	}
	defer release()
	return answer(w, r, caller)
}

func (e *Endpoint) tooManyStreams() error {
	return logapi.Errorf(http.StatusTooManyRequests,
		"the node serves at most %d containers' logs at once, and at most %d to one user; ask for fewer, or have logAPI.maxStreamsPerNode raised",
		e.streams.Total, e.streams.PerUser())
}

// nodeFor returns the node, with the caller's share of the CPU.
func (e *Endpoint) nodeFor(caller logapi.Caller) Node {
	node := e.options.Node
	node.Limits = node.Limits.For(caller.User)
	return node
}

func (e *Endpoint) acquireSearch(ctx context.Context, caller logapi.Caller) (release func(), err error) {
	release, ok := e.searches.Acquire(ctx, caller, slotWait)
	if !ok {
		return nil, logapi.Errorf(http.StatusTooManyRequests, "it is busy with other searches; try again")
	}
	return release, nil
}

func (e *Endpoint) find(w http.ResponseWriter, r *http.Request, caller logapi.Caller) error {
	selection, err := logapi.ParseSelection(caller.Namespace, r.URL.Query())
	if err != nil {
		return logapi.Errorf(http.StatusBadRequest, "%v", err)
	}
	release, err := e.acquireSearch(r.Context(), caller)
	if err != nil {
		return err
	}
	defer release()
	out := NewSender(logapi.StartAnswer(w))
	summary, err := e.nodeFor(caller).EachPod(r.Context(), selection, func(pod *logapi.Pod) error {
		if pod != nil {
			out.Frames = logapi.AppendJSON(out.Frames, logapi.KindPod, *pod)
		}
		return out.FlushIfDue()
	})
	if err == nil {
		out.Frames = logapi.AppendJSON(out.Frames, logapi.KindSummary, summary)
		_ = out.End() // The caller notices its absence.
	}
	return nil
}

func (e *Endpoint) read(w http.ResponseWriter, r *http.Request, caller logapi.Caller) error {
	request, err := logapi.ParseRequest(caller.Namespace, r.URL.Query())
	if err != nil {
		return logapi.Errorf(http.StatusBadRequest, "%v", err)
	}
	release, ok := e.streams.Acquire(r.Context(), caller, slotWait)
	if !ok {
		return e.tooManyStreams()
	}
	defer release()
	reading, err := e.nodeFor(caller).Open(r.Context(), request)
	if err == nil {
		_ = reading.Send(r.Context(), logapi.StartAnswer(w)) // The caller notices that the last frame is missing.
	}
	return err
}

func (e *Endpoint) doctor(w http.ResponseWriter, r *http.Request, caller logapi.Caller) error {
	return e.answerForNode(w, r, caller, func(ctx context.Context) ([]byte, error) {
		findings, err := e.options.Examine(ctx)
		return logapi.AppendJSON(nil, logapi.KindDoctorReport, logapi.DoctorReport{Findings: findings}), err
	})
}

func (e *Endpoint) disks(w http.ResponseWriter, r *http.Request, caller logapi.Caller) error {
	return e.answerForNode(w, r, caller, func(ctx context.Context) ([]byte, error) {
		disk, err := e.options.MeasureDisk(ctx)
		if err != nil {
			return nil, err
		}
		return logapi.AppendJSON(nil, logapi.KindDisk, logapi.NodeDisk{Disk: disk}), nil
	})
}

// answerForNode sends the frames that look returns, and then a summary that has its error.
func (e *Endpoint) answerForNode(w http.ResponseWriter, r *http.Request, caller logapi.Caller, look func(context.Context) ([]byte, error)) error {
	release, err := e.acquireSearch(r.Context(), caller)
	if err != nil {
		return err
	}
	defer release()
	answer := logapi.StartAnswer(w)
	answer.Stream(r.Context(), func(ctx context.Context) error {
		frames, err := look(ctx)
		summary := logapi.Summary{Answered: 1}
		if err != nil {
			summary.Problems = []logapi.Problem{{Message: err.Error()}}
		}
		_, err = answer.Write(logapi.AppendJSON(frames, logapi.KindSummary, summary))
		return err
	})
	return nil
}
