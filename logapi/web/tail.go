package web

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sweepd/sweepd/logstore/filter"
)

const (
	// batchInterval is how often the page draws new lines.
	batchInterval = 100 * time.Millisecond
	// maxBatch makes the nodes wait for a slow browser, so that no line is dropped and none piles up.
	maxBatch = 2000
)

// batch is one line of the answer to tail. The last has Error or Ended.
type batch struct {
	Lines []row  `json:"lines"`
	Notes notes  `json:"notes"`
	Error string `json:"error,omitempty"`
	Ended bool   `json:"ended,omitempty"`
}

// tail follows from the time of a key. The page leaves out the lines that it has.
func (s *Server) tail(w http.ResponseWriter, r *http.Request) {
	query, queryErr := parseQuery(r.URL.Query())
	after, keyErr := parseKey(r.URL.Query().Get("after"))
	if err := cmp.Or(queryErr, keyErr); err != nil {
		writeError(w, err)
		return
	}
	query.Follow, query.Filter.Since, query.Filter.Until = true, later(query.Filter.Since, after.time()), time.Time{}
	out := &batcher{w: w}
	out.matcher, _ = query.Filter.Matcher() // parseQuery has checked it.
	w.Header().Set("Content-Type", "application/jsonl")

	ticking, stopTicking := context.WithCancel(r.Context())
	var ticker sync.WaitGroup
	ticker.Go(func() { wait.Until(out.sendNews, batchInterval, ticking.Done()) })
	err := readLines(r.Context(), s.options.Source, query, out.add, out.note)
	stopTicking()
	ticker.Wait()
	if r.Context().Err() != nil {
		return
	}
	if out.pending.Ended = err == nil; err != nil {
		out.pending.Error = err.Error()
	}
	out.send()
}

type batcher struct {
	mu      sync.Mutex
	w       http.ResponseWriter
	matcher *filter.Matcher
	pending batch
}

func (b *batcher) add(line wholeLine) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pending.Lines = append(b.pending.Lines, newRow(line, keyOf(line))); len(b.pending.Lines) >= maxBatch {
		b.send()
	}
}

func (b *batcher) note(message string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pending.Notes.add(message)
}

func (b *batcher) sendNews() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.pending.Lines)+len(b.pending.Notes) > 0 {
		b.send()
	}
}

// send ignores errors: when the browser goes, the request's context ends.
func (b *batcher) send() {
	b.pending.Lines, b.pending.Notes = withParts(b.pending.Lines, b.matcher), orEmpty(b.pending.Notes)
	_ = json.NewEncoder(b.w).Encode(b.pending)
	_ = http.NewResponseController(b.w).Flush()
	b.pending = batch{}
}
