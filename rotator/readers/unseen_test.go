package readers

import (
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/test/program"
)

// A stalled agent does not know whether the descriptor that it holds was a polling collector's last.
func TestNoLineThatCameJustAfterACollectorsLastReadCountsAsRead(t *testing.T) {
	const name, records = "0.log.20260102-030460", 10
	first := time.Now().UTC().Add(-time.Hour).Truncate(time.Second)
	stamp := func(record int) time.Time { return first.Add(time.Duration(record) * time.Second) }
	var content []byte
	for record := range records {
		content = fmt.Appendf(content, "%s stdout F hello\n", stamp(record).Format(time.RFC3339))
	}
	each := int64(len(content) / records)
	dir, err := logdir.Root{Path: t.TempDir()}.Open(".")
	program.Must(t, err)
	defer dir.Close()
	program.Must(t, os.WriteFile(dir.Path(name), content, 0o640))
	found, err := dir.Stat(name)
	program.Must(t, err)
	pin, err := dir.Pin(found)
	program.Must(t, err)
	defer pin.Release()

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
		program.Must(t, os.Chtimes(dir.Path(name), test.accessed, test.modified))
		fd, err := unix.Open(dir.Path(name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
		program.Must(t, err)
		_, err = unix.Seek(fd, test.held*each, io.SeekStart)
		program.Must(t, err)

		now := time.Now()
		f := &follower{reader: &reader{reopens: true}, process: &process{}}
		rotated := &file{pin: &pin, size: found.Size, leftAt: now}
		p := rotated.progressOf(f)
		p.isOpen, p.copies, p.sampledAt = true, []descriptor{descriptor(fd)}, now.Add(-2*pollInterval)
		new(Readers).sampleFile(&log{rotatingAt: now}, f, rotated, nil, now)
		if p.offset != test.want*each || p.presumedRead {
			t.Errorf("%s: %d records count as read, want %d; presumedRead = %t", title, p.offset/each, test.want, p.presumedRead)
		}
	}
}
