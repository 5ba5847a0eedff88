package merge

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/record"
)

const archiveAdvice = "an administrator can turn it on with the chart's value agent.config.archive.ttl, such as 24h"

// ErrIncomplete means that nodes or lines are missing. The notes have said which.
var ErrIncomplete = errors.New("some logs could not be shown")

// report says what is missing, each thing once.
type report struct {
	// mu also guards out, so that a note stands after the lines before it.
	mu         sync.Mutex
	out        Output
	said       map[string]bool
	incomplete bool
}

func (r *report) container(origin Origin) func(record.Line) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.out.Container(origin)
}

func (r *report) note(format string, args ...any) { r.say(fmt.Sprintf(format, args...)) }

func (r *report) say(message string) {
	const maxRemembered = 10000
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.said[message] {
		return
	}
	if len(r.said) >= maxRemembered {
		clear(r.said)
	}
	r.said[message] = true
	r.out.Note(message)
}

// fault is a note that makes the command fail in the end.
func (r *report) fault(format string, args ...any) {
	r.note(format, args...)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.incomplete = true
}

func (r *report) causes(messages []string) {
	for _, message := range messages {
		r.say(message)
	}
}

func (r *report) problems(summary logapi.Summary) {
	r.causes(summary.Notes)
	for _, message := range DescribeProblems(summary.Problems) {
		r.fault("%s", message)
	}
}

// DescribeProblems gives one message for all the nodes that have the same problem.
func DescribeProblems(problems []logapi.Problem) (messages []string) {
	var order []string
	nodes := map[string][]string{}
	for _, problem := range problems {
		if nodes[problem.Message] == nil {
			order = append(order, problem.Message)
		}
		nodes[problem.Message] = append(nodes[problem.Message], problem.Node)
	}
	for _, message := range order {
		if names := nodes[message]; len(names) > 1 {
			message = fmt.Sprintf("nodes %s: %s", clip.List(names), message)
		} else if names[0] != "" {
			message = fmt.Sprintf("node %s: %s", names[0], message)
		}
		messages = append(messages, message)
	}
	return messages
}

// ArchiveNote says which deleted pods cannot be found, or is empty if the archive or the bucket reaches back to since.
// A zero since asks only whether it is on.
func ArchiveNote(summary logapi.Summary, since time.Time) string {
	const off = "so the logs of deleted pods are not kept"
	reaches := func(ttl time.Duration) bool {
		return ttl == 0 || since.IsZero() || time.Since(since) <= ttl+time.Minute
	}
	switch {
	case summary.Bucket && reaches(summary.BucketTTL):
		return ""
	case summary.Bucket && summary.BucketTTL >= summary.ArchiveTTL:
		return fmt.Sprintf("the bucket keeps logs for %s (bucket.ttl)", units.Duration(summary.BucketTTL))
	case summary.WithoutArchive > 0 && summary.WithoutArchive == summary.Answered:
		return fmt.Sprintf("the archive is off, %s; %s", off, archiveAdvice)
	case summary.WithoutArchive > 0:
		return fmt.Sprintf("the archive is off on %d of %d nodes, %s there; %s", summary.WithoutArchive, summary.Answered, off, archiveAdvice)
	case !reaches(summary.ArchiveTTL):
		return fmt.Sprintf("the archive keeps a deleted pod's logs for %s (archive.ttl)", units.Duration(summary.ArchiveTTL))
	}
	return ""
}

// NotFoundError means that a selection has no pods.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// NotFound returns a NotFoundError.
func NotFound(selection logapi.Selection, summary logapi.Summary) error {
	message := fmt.Sprintf("no %s has logs", selection)
	if len(summary.Problems) > 0 {
		message += " on the nodes that answered"
	}
	if note := ArchiveNote(summary, time.Unix(0, 0)); note != "" {
		message += "; " + note
	}
	return NotFoundError(message)
}
