package logdir

import (
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/test/program"
)

func TestTheAccessTimeTellsHowMuchAnotherReaderSaw(t *testing.T) {
	dir, first := dirWithFile(t, nil), time.Now().UTC().Add(-time.Hour).Truncate(time.Second)
	var records []byte
	for second := range 10 {
		records = fmt.Appendf(records, "%s stdout F hello\n", first.Add(time.Duration(second)*time.Second).Format(time.RFC3339))
	}
	program.Must(t, os.WriteFile(dir.Path(rotated), records, 0o640))
	file, err := dir.Stat(rotated)
	program.Must(t, err)
	pin, err := dir.Pin(file)
	program.Must(t, err)
	defer pin.Release()

	each := file.Size / 10
	for readAfter, want := range map[time.Duration]int64{0: 0, 3500 * time.Millisecond: 4 * each, time.Minute: file.Size} {
		program.Must(t, os.Chtimes(dir.Path(rotated), first.Add(readAfter), first.Add(9*time.Second)))
		// sweepd's own reads do not count.
		opened, err := dir.Open(rotated)
		program.Must(t, err)
		_, err = io.Copy(io.Discard, opened)
		program.Must(t, err)
		program.Must(t, opened.Close())
		pin.Start()
		if likely, most := pin.SizeAtLastRead(); likely != want || most != want {
			t.Errorf("read %s after the first record, it held %d to %d bytes, want %d", readAfter, likely, most, want)
		}
	}

	var resolution unix.Timespec
	program.Must(t, unix.ClockGetres(unix.CLOCK_REALTIME_COARSE, &resolution))
	lag := time.Duration(resolution.Nano()) * 3 / 2
	last := first.Add(9 * time.Second)
	program.Must(t, os.Chtimes(dir.Path(rotated), first.Add(4*time.Second-lag), last))
	if likely, most := pin.SizeAtLastRead(); likely != 4*each || most != 5*each {
		t.Errorf("with a record within the clock's lag, it held %d to %d bytes, want %d to %d", likely, most, 4*each, 5*each)
	}
	program.Must(t, os.Chtimes(dir.Path(rotated), last.Add(-lag), last.Add(-lag)))
	if likely, _ := pin.SizeAtLastRead(); likely != file.Size {
		t.Errorf("read just after the last write, it held %d bytes, want %d", likely, file.Size)
	}
}
