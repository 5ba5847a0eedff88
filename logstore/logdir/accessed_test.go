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
	for readAfter, want := range map[time.Duration]SizeRange{
		0:                       {},
		3500 * time.Millisecond: {Least: 3 * each, Likely: 4 * each, Most: 4 * each},
		time.Minute:             {Least: file.Size, Likely: file.Size, Most: file.Size},
	} {
		program.Must(t, os.Chtimes(dir.Path(rotated), first.Add(readAfter), first.Add(9*time.Second)))
		// sweepd's own reads do not count.
		opened, err := dir.Open(rotated)
		program.Must(t, err)
		_, err = io.Copy(io.Discard, opened)
		program.Must(t, err)
		program.Must(t, opened.Close())
		pin.Start()
		if size := pin.SizeAtLastRead(); size != want {
			t.Errorf("read %s after the first record, it held %+v, want %+v", readAfter, size, want)
		}
	}

	tick, last := coarseTick(t), first.Add(9*time.Second)
	for _, lag := range []time.Duration{tick / 2, tick * 3 / 2} {
		accessed := first.Add(4*time.Second - lag)
		program.Must(t, os.Chtimes(dir.Path(rotated), accessed, last))
		for behind, likely := range map[time.Duration]int64{0: 4, lag - time.Microsecond: 4, lag: 5} {
			clock := func(time.Duration) coarseClock { return coarseClock{tick: tick, shown: accessed, lag: behind} }
			if size, want := pin.sizeAtLastRead(clock), (SizeRange{Least: 3 * each, Likely: likely * each, Most: 5 * each}); size != want {
				t.Errorf("with a record %s later and the clock %s behind, it held %+v, want %+v", lag, behind, size, want)
			}
		}
		program.Must(t, os.Chtimes(dir.Path(rotated), last.Add(-lag), last.Add(-lag)))
		if size, want := pin.SizeAtLastRead(), (SizeRange{Least: 8 * each, Likely: file.Size, Most: file.Size}); size != want {
			t.Errorf("read in the tick of the last write, it held %+v, want %+v", size, want)
		}
	}
}
