package server

import (
	"bytes"
	"context"
	"math"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/record"
)

// nodeSuffices reports whether the last of the node's stretches has all that is wanted.
func (j *joinedRead) nodeSuffices(ctx context.Context, tail int) bool {
	if len(j.onNode.List) == 0 {
		return false
	}
	last := j.onNode.List[len(j.onNode.List)-1]
	switch {
	case last.LastFile != 0 || last.Attempt != j.request.LastRun:
		return false
	case tail == 0 || last.Start != 0 && time.Unix(0, last.Start).Add(filter.Slack).Before(j.request.Since):
		return true
	case tail < 0:
		return false
	}
	// The node's first line may have begun in a file that it no longer has.
	count, err := j.count(ctx, step{seam: logapi.Seam{Only: []logapi.Stretch{last}}}, min(tail, math.MaxInt-1)+1)
	return err == nil && count > tail
}

// seekTail returns the steps that have the last lines, and how many of those the first has.
func (j *joinedRead) seekTail(ctx context.Context, steps []step, tail int) (_ []step, _ int, err error) {
	for i, s := range slices.Backward(steps) {
		if i == 0 && len(s.notes) == 0 {
			break
		}
		count := 0
		if tail > 0 {
			if count, err = j.count(ctx, s, tail); err != nil {
				return nil, 0, err
			}
		}
		if count >= tail {
			steps[i].notes = nil
			return steps[i:], tail, nil
		}
		if i > 0 {
			tail -= count
		}
	}
	return steps, tail, nil
}

// count returns how many lines a step has, up to the tail.
func (j *joinedRead) count(ctx context.Context, s step, tail int) (int, error) {
	request := j.request
	request.Tail, request.Follow, request.Before, request.After, request.CountStep = tail, false, 0, 0, 0
	var counter lineCounter
	err := j.send(ctx, s, request, &counter)
	return counter.lines, err
}

// lineCounter takes whole frames.
type lineCounter struct {
	lines int
	open  [record.Streams]bool
}

func (c *lineCounter) Write(frames []byte) (int, error) {
	for decoder := logapi.NewSmallDecoder(bytes.NewReader(frames)); ; {
		frame, err := decoder.Next()
		if err != nil {
			return len(frames), nil
		}
		if frame.Kind == logapi.KindLine {
			line := frame.Line()
			if !c.open[line.Stream] {
				c.lines++
			}
			c.open[line.Stream] = line.Partial
		}
	}
}
