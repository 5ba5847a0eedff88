package web

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/merge"
)

const ticketLife = time.Minute

// downloads hands out tickets. A browser sends no header with a download, and a ticket is good for one query, once.
type downloads struct {
	mu      sync.Mutex
	tickets map[string]download
}

type download struct {
	query  merge.Query
	format format
}

type ticket struct {
	Path string `json:"path"`
}

func (d *downloads) prepare(_ context.Context, values url.Values) (ticket, error) {
	query, err := parseQuery(values)
	chosen, known := formats[values.Get("format")]
	if err != nil || !known {
		return ticket{}, cmp.Or(err, badRequest(errors.New("the format must be text or json")))
	}
	id := rand.Text()
	time.AfterFunc(ticketLife, func() { d.take(id) })
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tickets[id] = download{query: query, format: chosen}
	return ticket{Path: "/downloads/" + id}, nil
}

func (d *downloads) take(id string) (download, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	found, ok := d.tickets[id]
	delete(d.tickets, id)
	return found, ok
}

// download streams a whole result. What is missing is said in the file, which will be read without the page.
func (s *Server) download(w http.ResponseWriter, r *http.Request) {
	d, ok := s.downloads.take(r.PathValue("ticket"))
	if !ok {
		http.Error(w, "This download has been used, or has expired. Start it again on the page.", http.StatusUnauthorized)
		return
	}
	selection := d.query.Selection
	name := cmp.Or(selection.Pod, selection.Owner.Name, selection.Namespace, "all-namespaces")
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s-%s.%s"`, name, time.Now().UTC().Format("20060102T150405Z"), d.format.extension))

	// The browser shows the download now, although its first line may wait for several rounds.
	_ = http.NewResponseController(w).Flush()

	// If a write fails, the browser has gone and the request's context ends.
	out := bufio.NewWriterSize(w, 64<<10)
	err := d.write(r.Context(), s.options.Source, out)
	if err != nil {
		d.format.note(out, err.Error())
	}
	_ = out.Flush()
	if _, notFound := errors.AsType[merge.NotFoundError](err); err != nil && !notFound {
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler) // The browser then shows the download as failed.
	}
}

// write gives out the lines by time. The earlier rounds wait in a spool, and join the last as that is read.
func (d download) write(ctx context.Context, source logapi.Source, out io.Writer) error {
	found, err := findOnce(ctx, source, d.query)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	said := map[string]bool{} // Each round repeats what concerns all.
	note := func(message string) {
		if !said[message] {
			said[message] = true
			d.format.note(out, message)
		}
	}
	read := func(round foundPods, take func(wholeLine) error) error {
		takeOrStop := func(line wholeLine) {
			if err := take(line); err != nil {
				stop(err)
			}
		}
		err := readLines(ctx, round, d.query, takeOrStop, note)
		return cmp.Or(context.Cause(ctx), err)
	}

	var waiting spool
	defer waiting.close()
	var text bytes.Buffer
	keep := func(line wholeLine) error {
		text.Reset()
		d.format.line(&text, line)
		return waiting.add(line.time.UnixNano(), text.Bytes())
	}
	send := func(line wholeLine) error {
		err := waiting.drain(out, line.time.UnixNano())
		d.format.line(out, line)
		return err
	}

	rounds := found.rounds(d.query)
	last := len(rounds) - 1
	for _, round := range rounds[:last] {
		if err := read(round, keep); err != nil {
			return err
		}
		if err := waiting.endRound(); err != nil {
			return err
		}
	}
	if err := read(rounds[last], send); err != nil {
		return err
	}
	return waiting.drain(out, math.MaxInt64)
}

type format struct {
	extension string
	line      func(io.Writer, wholeLine)
	note      func(io.Writer, string)
}

var formats = map[string]format{
	"text": {extension: "log", line: writeTextLine, note: writeTextNote},
	"json": {extension: "jsonl", line: writeJSONLine, note: writeJSONNote},
}

func writeTextLine(out io.Writer, line wholeLine) {
	const layout = "2006-01-02T15:04:05.000000000Z07:00"
	fmt.Fprintf(out, "%s %s/%s/%s %s\n", line.time.Format(layout), line.origin.Namespace, line.origin.Pod, line.origin.Container, line.text)
}

func writeTextNote(out io.Writer, message string) { fmt.Fprintln(out, "# sweepd:", clip.Line(message)) }

// jsonLine is as `kubectl sweepd logs -o json` prints it.
type jsonLine struct {
	Time time.Time `json:"time"`
	*merge.Origin
	Stream  string `json:"stream"`
	Message string `json:"message"`
}

func writeJSONLine(out io.Writer, line wholeLine) {
	_ = json.NewEncoder(out).Encode(jsonLine{Time: line.time, Origin: line.origin, Stream: line.stream.String(), Message: string(line.text)})
}

func writeJSONNote(out io.Writer, message string) {
	_ = json.NewEncoder(out).Encode(map[string]string{"note": message})
}
