package history

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/test/logtext"
	"github.com/sweepd/sweepd/test/program"
)

const (
	appDir = "pods/ns_web_u1/app/"
	live   = appDir + "0.log"
)

var (
	epoch = time.Date(2026, 1, 2, 3, 4, 0, 0, time.UTC)
	app   = logdir.Container{Pod: cri.Pod{Namespace: "ns", Name: "web", UID: "u1"}, Name: "app"}
	// errIncomplete stands for a read that warned.
	errIncomplete = errors.New("it warned")
	allLines      = Options{Filter: filter.Filter{Tail: -1}}
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// rotated returns the path of the nth file that sweepd rotated.
func rotated(n int) string { return fmt.Sprintf("%s.20260102-030405_%03d", live, n) }

// fixture is a node in a temporary folder. Each record that it makes is a second later than the last.
type fixture struct {
	*testing.T
	Node
	top     string
	seconds int
	warned  program.Buffer
}

func newFixture(t *testing.T) *fixture {
	top := t.TempDir()
	return &fixture{T: t, top: top, Node: Node{Logs: logdir.Root{Path: filepath.Join(top, "pods")}, Archive: archive.At(filepath.Join(top, "archive"))}}
}

// records makes one of each word. A ! before it means stderr, and a + after it that the line goes on.
func (f *fixture) records(words string) string {
	var records strings.Builder
	for word := range strings.FieldsSeq(words) {
		stream, tag := "stdout", "F"
		if rest, ok := strings.CutPrefix(word, "!"); ok {
			word, stream = rest, "stderr"
		}
		if rest, ok := strings.CutSuffix(word, "+"); ok {
			word, tag = rest, "P"
		}
		f.seconds++
		fmt.Fprintln(&records, epoch.Add(time.Duration(f.seconds)*time.Second).Format(time.RFC3339Nano), stream, tag, word)
	}
	return records.String()
}

func packed(content string) string {
	var out bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = io.WriteString(writer, content)
	writer.Close()
	return out.String()
}

func (f *fixture) path(name string) string { return filepath.Join(f.top, name) }

// raw appends to a file.
func (f *fixture) raw(name, content string) {
	program.Must(f, os.MkdirAll(filepath.Dir(f.path(name)), 0o700))
	file, err := os.OpenFile(f.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	program.Must(f, err)
	defer file.Close()
	_, err = file.WriteString(content)
	program.Must(f, err)
}

// write takes names and their words in turn, and compresses where the name says so.
func (f *fixture) write(files ...string) {
	for i := 0; i < len(files); i += 2 {
		content := f.records(files[i+1])
		if logdir.IsGzip(files[i]) {
			content = packed(content)
		}
		f.raw(files[i], content)
	}
}

func (f *fixture) warn(message string) { fmt.Fprintln(&f.warned, message) }

// print reads all the runs of app.
func (f *fixture) print(ctx context.Context, out io.Writer, options Options) error {
	runs, err := f.Runs(app)
	if err != nil {
		return err
	}
	var incomplete error
	text := &logtext.Output{To: out, OnNote: f.warn, OnWarn: func(message string) {
		incomplete = errIncomplete
		f.warn(message)
	}}
	err = Read(ctx, text, runs, options)
	return errors.Join(err, incomplete)
}

// read returns the output with a space for each newline.
func (f *fixture) read(options Options) (string, error) {
	var out strings.Builder
	err := f.print(f.Context(), &out, options)
	return strings.ReplaceAll(out.String(), "\n", " "), err
}

// writerFunc lets a test act while the reader is held up by its output.
type writerFunc func([]byte) error

func (w writerFunc) Write(p []byte) (int, error) { return len(p), w(p) }
