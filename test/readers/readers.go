// Package readers runs log collectors against one container's log, interrupts them, and counts the numbered lines of
// test/lines that they deliver. Each collector is a process of its own, since the agent finds its readers in /proc.
package readers

import (
	"fmt"
	"time"

	"github.com/sweepd/sweepd/test/program"
)

// Options change a reader.
type Options struct {
	// Speed divides all of an imitation's intervals: at 20, Vector scans every 3 s. Zero means 1.
	Speed float64
	// AllPods has OpenTelemetry read the log of every container on the node.
	AllPods bool
}

// controls are those of a process, or of a pod.
type controls interface {
	// start reads the live file from its head the first time. Later it does what the collector does after a restart.
	start(first bool)
	pause()
	resume()
	// terminate lets the collector deliver what it has read, and save its checkpoints.
	terminate()
	kill()
}

// Reader is a running collector. It is stopped when the test ends.
type Reader struct {
	*Tally
	Kind Kind
	// Name is what the agent calls it. Only the kubelet's is shared between readers.
	Name string

	t        program.T
	live     string
	controls controls
}

// Start starts a reader on the container whose live file is at path. It reads from the start of that file.
//
// Filebeat ignores a file of less than 1 KiB until its next scan, so Start waits until the file has that much.
// A collector that reads the kubelet's links looks for them in the folder `containers`, beside that of the pods.
func Start(t program.T, kind Kind, path string, options Options) *Reader {
	t.Helper()
	source := sourceOf(t, path)
	source.awaitFirstLines(t)
	if kind.readsLinks() {
		source.awaitLink(t)
	}
	r := &Reader{Tally: &Tally{}, Kind: kind, t: t, live: path}
	p := newProcess(t, kind, source, options, r.Tally)
	r.Name, r.controls = p.name, p
	if kind == Kubectl {
		r.Name = "kubelet"
	}
	p.start(true)
	return r
}

// Pause freezes the reader with SIGSTOP. Its files stay open, and its clock runs on.
func (r *Reader) Pause() { r.controls.pause() }

// Resume ends a Pause.
func (r *Reader) Resume() { r.controls.resume() }

// Restart ends the reader with SIGTERM, and starts it again that long after the signal.
func (r *Reader) Restart(after time.Duration) {
	back := time.Now().Add(after)
	r.Terminate()
	time.Sleep(time.Until(back))
	r.StartAgain()
}

// Terminate is the first half of a Restart.
func (r *Reader) Terminate() { r.controls.terminate() }

// StartAgain is the second.
func (r *Reader) StartAgain() { r.controls.start(false) }

// Stop ends the reader, paused or not, and closes its files.
func (r *Reader) Stop() { r.controls.kill() }

// Await waits until the reader has delivered the line of that number.
func (r *Reader) Await(number int) {
	r.t.Helper()
	program.Eventually(r.t, 90*time.Second, func() error {
		if r.Missed(number, number) > 0 {
			return fmt.Errorf("%s has not delivered line %d, and its newest is %d", r.Kind, number, r.Last())
		}
		return nil
	})
}

// AwaitAll waits until the reader has delivered lines 1 to count, and fails if one had the wrong labels.
func (r *Reader) AwaitAll(count int) {
	r.t.Helper()
	r.Await(count)
	// A catch-up file waits for the next scan.
	program.Eventually(r.t, time.Minute+r.Kind.ScanInterval(), func() error {
		if err := r.Complete(count); err != nil {
			return fmt.Errorf("%s: %w", r.Kind, err)
		}
		return nil
	})
	if lines, example := r.Mislabelled(); lines > 0 {
		r.t.Fatalf("%s gave %d lines the wrong labels, such as %q", r.Kind, lines, example)
	}
}

// AwaitAllButEndsOfFiles is AwaitAll for rsyslog, with the allowance of OnlyEndsOfFiles.
func (r *Reader) AwaitAllButEndsOfFiles(count int, limit int64) {
	r.t.Helper()
	r.Await(count)
	program.Eventually(r.t, time.Minute, func() error { return OnlyEndsOfFiles(r.Gaps(1, count), count, limit) })
	r.t.Logf("%s missed %d of %d lines", r.Kind, r.Missed(1, count), count)
}

// AwaitWhole is AwaitAll, and also fails if a line came twice.
func (r *Reader) AwaitWhole(count int) {
	r.t.Helper()
	r.AwaitAll(count)
	if twice := r.Duplicated(); twice > 0 {
		r.t.Fatalf("%s delivered %d lines twice", r.Kind, twice)
	}
}
