package node

import (
	"context"
	"net/http"

	"github.com/sweepd/sweepd/logapi"
)

func (e *Endpoint) acquireSearch(ctx context.Context, namespace string) (release func(), err error) {
	release, ok := e.searches.Acquire(ctx, namespace, slotWait)
	if !ok {
		return nil, logapi.Errorf(http.StatusTooManyRequests, "it is busy with other searches; try again")
	}
	return release, nil
}

// find, read and doctor return an error only before they have begun to answer.
func (e *Endpoint) find(w http.ResponseWriter, r *http.Request) error {
	selection, err := logapi.ParseSelection(r.URL.Query().Get("namespace"), r.URL.Query())
	if err != nil {
		return logapi.Errorf(http.StatusBadRequest, "%v", err)
	}
	release, err := e.acquireSearch(r.Context(), selection.Namespace)
	if err != nil {
		return err
	}
	defer release()
	out := NewSender(logapi.StartAnswer(w))
	summary, err := e.options.Node.EachPod(r.Context(), selection, func(pod *logapi.Pod) error {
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

func (e *Endpoint) read(w http.ResponseWriter, r *http.Request) error {
	request, err := logapi.ParseRequest(r.URL.Query().Get("namespace"), r.URL.Query())
	if err != nil {
		return logapi.Errorf(http.StatusBadRequest, "%v", err)
	}
	release, ok := e.streams.Acquire(r.Context(), request.Namespace, slotWait)
	if !ok {
		return logapi.Errorf(http.StatusTooManyRequests,
			"the node serves at most %d containers' logs at once, and %d of one namespace; ask for fewer, or have logAPI.maxStreamsPerNode raised",
			e.streams.Total, e.streams.Each)
	}
	defer release()
	reading, err := e.options.Node.Open(r.Context(), request)
	if err == nil {
		_ = reading.Send(r.Context(), logapi.StartAnswer(w)) // The caller notices that the last frame is missing.
	}
	return err
}

func (e *Endpoint) doctor(w http.ResponseWriter, r *http.Request) error {
	return e.answerForNode(w, r, func(ctx context.Context) ([]byte, error) {
		findings, err := e.options.Examine(ctx)
		return logapi.AppendJSON(nil, logapi.KindDoctorReport, logapi.DoctorReport{Findings: findings}), err
	})
}

func (e *Endpoint) disks(w http.ResponseWriter, r *http.Request) error {
	return e.answerForNode(w, r, func(ctx context.Context) ([]byte, error) {
		disk, err := e.options.MeasureDisk(ctx)
		if err != nil {
			return nil, err
		}
		return logapi.AppendJSON(nil, logapi.KindDisk, logapi.NodeDisk{Disk: disk}), nil
	})
}

// answerForNode sends the frames that look returns, and then a summary that has its error.
func (e *Endpoint) answerForNode(w http.ResponseWriter, r *http.Request, look func(context.Context) ([]byte, error)) error {
	release, err := e.acquireSearch(r.Context(), "")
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
