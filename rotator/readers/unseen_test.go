package readers

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/test/program"
)

const records = 10

var firstRecord = time.Now().UTC().Add(-time.Hour).Truncate(time.Second)

func stamp(record int) time.Time { return firstRecord.Add(time.Duration(record) * time.Second) }

// rotatedFile has a record for each second, all of one size.
func rotatedFile(t *testing.T) (path string, pin *logdir.Pin) {
	const name = "0.log.20260102-030460"
	var content []byte
	for record := range records {
		content = fmt.Appendf(content, "%s stdout F hello\n", stamp(record).Format(time.RFC3339))
	}
	dir, err := logdir.Root{Path: t.TempDir()}.Open(".")
	program.Must(t, err)
	t.Cleanup(dir.Close)
	program.Must(t, os.WriteFile(dir.Path(name), content, 0o640))
	pinned, err := dir.PinRotated(name)
	program.Must(t, err)
	t.Cleanup(pinned.Release)
	return dir.Path(name), &pinned
}

// openAt returns a descriptor for the agent to close.
func openAt(t *testing.T, path string, offset int64) descriptor {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	program.Must(t, err)
	_, err = unix.Seek(fd, offset, io.SeekStart)
	program.Must(t, err)
	return descriptor(fd)
}

func ownProcess(t *testing.T) *process {
	self, err := procfs.Self()
	program.Must(t, err)
	return &process{proc: self, foundAt: time.Now()}
}

// A stalled agent does not know whether the descriptor that it holds was a polling collector's last.
func TestNoLineThatCameJustAfterACollectorsLastReadCountsAsRead(t *testing.T) {
	path, pin := rotatedFile(t)
	each := pin.File.Size / records
	for title, test := range map[string]struct {
		accessed, modified time.Time
		// held and want count records.
		held, want int64
	}{
		"a write just after the read":  {stamp(4).Add(-time.Microsecond), stamp(9), 4, 4},
		"the last write in its tick":   {stamp(9).Add(-time.Microsecond), stamp(9).Add(-time.Microsecond), 9, 9},
		"a write that was held up":     {stamp(4).Add(time.Second / 2), stamp(9), 4, 4},
		"a later descriptor, not seen": {stamp(records), stamp(9), 4, records},
	} {
		program.Must(t, os.Chtimes(path, test.accessed, test.modified))
		now := time.Now()
		f := &follower{reader: &reader{reopens: true}, process: &process{}}
		rotated := &file{pin: pin, size: pin.File.Size, leftAt: now}
		p := rotated.progressOf(f)
		p.isOpen, p.copies, p.sampledAt = true, []descriptor{openAt(t, path, test.held*each)}, now.Add(-2*pollInterval)
		new(Readers).sampleFile(&log{rotatingAt: now}, f, rotated, nil, now)
		if p.offset != test.want*each || p.presumedRead {
			t.Errorf("%s: %d records count as read, want %d; presumedRead = %t", title, p.offset/each, test.want, p.presumedRead)
		}
	}
}

func TestAFileThatWasReadOnlyAsItWasRotatedIsNotOwedAgain(t *testing.T) {
	path, pin := rotatedFile(t)
	rotatingAt := stamp(records)
	for title, test := range map[string]struct {
		change func(*log, *follower, *progress)
		isRead bool
	}{
		"a collector that polls":     {func(*log, *follower, *progress) {}, true},
		"one that keeps files open":  {func(_ *log, f *follower, _ *progress) { f.reader.reopens = false }, false},
		"one that has read less":     {func(_ *log, _ *follower, p *progress) { p.readAtRotation = math.MaxInt64 }, false},
		"one that has exited":        {func(_ *log, f *follower, _ *progress) { f.process.exited = true }, false},
		"another reader":             {func(l *log, _ *follower, _ *progress) { l.followers = append(l.followers, &follower{}) }, false},
		"the kubelet's rotation":     {func(l *log, _ *follower, _ *progress) { l.rotatingAt = time.Time{} }, false},
		"a read before the rotation": {func(l *log, _ *follower, _ *progress) { l.rotatingAt = rotatingAt.Add(time.Minute) }, false},
	} {
		f := &follower{reader: &reader{reopens: true}, process: ownProcess(t)}
		l := &log{rotatingAt: rotatingAt, followers: []*follower{f}}
		rotated := &file{pin: pin, size: pin.File.Size, liveAt: stamp(0)}
		p := rotated.progressOf(f)
		test.change(l, f, p)
		new(Readers).sampleFile(l, f, rotated, nil, rotatingAt)

		_, err := os.ReadFile(path)
		program.Must(t, err)
		program.Must(t, os.Chtimes(path, rotatingAt.Add(time.Second), stamp(9)))
		rotated.leftAt = time.Now()
		new(Readers).sampleFile(l, f, rotated, nil, rotated.leftAt)
		if want := map[bool]int64{true: rotated.size}[test.isRead]; p.offset != want || p.presumedRead {
			t.Errorf("%s: %d bytes count as read, want %d; presumedRead = %t", title, p.offset, want, p.presumedRead)
		}
	}
}

func TestACollectorThatReopensAQuietLogIsKnownByItsDescriptorsNumbers(t *testing.T) {
	for numbers, want := range map[string]bool{"7 7": false, "7 8": true, "7 78 7": false, "78 7": false, "7 - 8": false} {
		f, p := &follower{reader: &reader{}, process: &process{}}, &progress{}
		for sample := range strings.FieldsSeq(numbers) {
			var seen []sighting
			for _, digit := range strings.Trim(sample, "-") {
				seen = append(seen, sighting{process: f.process, number: int(digit - '0')})
			}
			p.noteNumber(f, seen)
		}
		if f.reader.reopens != want {
			t.Errorf("%s: reopens = %t", numbers, f.reader.reopens)
		}
	}
}
