package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/node"
	"github.com/sweepd/sweepd/logstore/history"
)

// send writes a step's frames, but for the last.
func (j *joinedRead) send(ctx context.Context, s step, request logapi.Request, to io.Writer) error {
	if len(s.parts) == 0 {
		return j.sendFromNode(ctx, request, s.seam, to)
	}
	fetching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	f := &fetcher{
		ctx: fetching, stop: stop, storage: j.storage, parts: s.parts, opened: -2,
		given: j.given, namespace: request.Namespace, mayMatch: map[int][]bool{},
	}
	defer f.close()
	out := node.NewSender(to)
	limits := j.storage.limits.For(j.call.account().User)
	stretches := f.stretches()
	if !request.Until.IsZero() && !s.continued {
		stretches[len(stretches)-1].More = j.restOf(f, out.Warn)
	}
	err := history.ReadStretches(fetching, out, stretches, history.Options{
		Filter: request.Filter, Limits: limits, Resume: request.Resume, Continued: s.continued, Edges: true,
	})
	if err != nil && ctx.Err() == nil {
		out.Warn(fmt.Sprintf("the rest of the bucket's lines are missing: %v", cmp.Or(context.Cause(fetching), err)))
	}
	return cmp.Or(out.Flush(), ctx.Err())
}

func (j *joinedRead) sendFromNode(ctx context.Context, request logapi.Request, seam logapi.Seam, to io.Writer) error {
	request.Seam = &seam
	body, err := j.ask(ctx, request)
	if err != nil {
		return err
	}
	defer body.Close()
	decoder := logapi.NewSmallDecoder(body)
	if len(seam.Only) > 0 {
		decoder = logapi.NewDecoder(body)
	}
	first, err := decoder.Next()
	var onNode logapi.Stretches
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return logapi.Errorf(http.StatusBadGateway, "%v", err)
	case first.Kind != logapi.KindStretches || json.Unmarshal(first.Body, &onNode) != nil:
		return errNoSeam
	case len(seam.Only) == 0:
		j.onNode = onNode
		return nil
	case !seam.IsWithin(onNode):
		return errPruned
	}
	return passOn(decoder, to)
}

// errNoSeam means that the agent does not say what it has, as during an upgrade.
var errNoSeam = errors.New("its agent is older than the log API")

// passOn writes whole frames, so that heartbeats can come between them, and leaves out the last.
func passOn(decoder *logapi.Decoder, to io.Writer) error {
	var frames []byte
	for {
		frame, err := decoder.Next()
		if err == nil {
			frames = frame.Append(frames)
		}
		if err != nil || !decoder.Ready() {
			if _, err := to.Write(frames); err != nil {
				return err
			}
			frames = frames[:0]
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
