package web

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/sweepd/sweepd/internal/clip"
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

	// If a write fails, the browser has gone and the request's context ends.
	out := bufio.NewWriterSize(w, 64<<10)
	take := func(line wholeLine) { d.format.line(out, line) }
	note := func(message string) { d.format.note(out, message) }
	err := readLines(r.Context(), s.options.Source, d.query, take, note)
	if _, notFound := errors.AsType[merge.NotFoundError](err); notFound {
		note(err.Error())
	} else if err != nil {
		panic(http.ErrAbortHandler) // The browser then shows the download as failed.
	}
	_ = out.Flush()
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
