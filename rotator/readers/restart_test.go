package readers

import (
	"io"
	"os"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/sweepd/sweepd/test/program"
)

func TestWhatACollectorReadsAsItStartsDoesNotHideASkip(t *testing.T) {
	const offset = 2 * startupReads
	// This process stands for the collector, and has read more than that.
	zeros, err := os.Open("/dev/zero")
	program.Must(t, err)
	defer zeros.Close()
	_, err = io.CopyN(io.Discard, zeros, 2*offset)
	program.Must(t, err)
	self, err := procfs.Self()
	program.Must(t, err)

	for command, wantSkipped := range map[string]bool{"fluent-bit": true, "otelcol-contrib": true, "filebeat": false} {
		now := time.Now()
		kind, _ := kindOf(command)
		f, live := &follower{reader: &reader{kind: kind}}, &file{start: now.Add(-time.Second)}
		new(log).advance(f, live, &process{proc: self, restarted: true, foundAt: now}, offset, now)
		if skipped := live.progressOf(f).judge(kind, now.Add(firstScanTime)); skipped != wantSkipped {
			t.Errorf("%s: skipped = %t", command, skipped)
		}
	}
}

func TestASkipIsDoubtedInAFileThatWasEmptyAtTheLastSample(t *testing.T) {
	path, pin := rotatedFile(t)
	restarted := ownProcess(t)
	restarted.restarted = true
	f, now := &follower{reader: &reader{}}, time.Now()
	unseen := &file{pin: pin, leftAt: now}
	defer unseen.progressOf(f).releaseCopies()
	seen := []sighting{{process: restarted, copy: openAt(t, path, pin.File.Size)}}
	new(Readers).sampleFile(&log{}, f, unseen, seen, now)
	if d := unseen.progressOf(f).doubt; d == nil || d.span != (span{To: pin.File.Size}) {
		t.Errorf("the doubt is %+v", d)
	}
}
