package logdir

import (
	"fmt"
	"io"
	"os"
	"testing"
	"time"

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
		if got := pin.SizeAtLastRead(); got != want {
			t.Errorf("read %s after the first record, it held %d bytes, want %d", readAfter, got, want)
		}
	}
}
