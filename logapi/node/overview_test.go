package node

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/test/program"
)

func TestTake(t *testing.T) { synctest.Test(t, testTake) }

func testTake(t *testing.T) {
	top, now := t.TempDir(), time.Now()
	place := func(name string) string {
		program.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(top, name)), 0o700))
		return filepath.Join(top, name)
	}
	// write makes a file of one record.
	write := func(name string, size int, age time.Duration) {
		record := now.Add(-age).UTC().Format(time.RFC3339) + " stdout F "
		program.Must(t, os.WriteFile(place(name), []byte(record+strings.Repeat("x", size-len(record)-1)+"\n"), 0o600))
	}
	write("pods/a_big_1/app/9.log", 1024, 3*time.Hour)
	write("pods/a_big_1/app/10.log.20260102-030405_000", 4096, 2*time.Hour)
	write("pods/a_big_1/app/10.log", 2048, time.Hour)
	write("pods/a_big_1/app/notes.txt", 999, 0)
	write("archive/v1/a_big_1/app/8-ended-20260102T030405.000Z/8.log", 1024, 72*time.Hour)
	program.Must(t, os.Link(place("pods/a_big_1/app/10.log"), place("archive/v1/a_big_1/app/10/10.log")))
	write("archive/v1/b_gone_2/job/0-ended-20260102T030405.000Z/0.log", 512, 5*time.Minute)
	write("pods/c_loud_3/app/0.log", 100, 30*time.Second)
	program.Must(t, os.WriteFile(place("pods/d_silent_4/app/0.log"), nil, 0o600))
	place("pods/e_empty_5/app/0.log")
	go func() {
		time.Sleep(302 * time.Millisecond)
		write("pods/c_loud_3/app/0.log", 1124, 30*time.Second)
		time.Sleep(300 * time.Millisecond)
		program.Must(t, os.Rename(place("pods/c_loud_3/app/0.log"), place("pods/c_loud_3/app/0.log.20260102-030405_000")))
		write("pods/c_loud_3/app/0.log", 2048, 0)
	}()

	got, err := Inventory{
		Logs: logdir.Root{Path: place("pods")}, Archive: archive.At(place("archive")), Budget: 1 << 30,
		Policy: func(string) limits.Policy { return limits.Policy{Node: limits.Limits{MaxSize: 10 << 20, MaxFiles: 5}} },
		Known: map[logdir.Container]Known{
			{Pod: cri.Pod{Namespace: "a", Name: "big", UID: "1"}, Name: "app"}:  {State: "exited"},
			{Pod: cri.Pod{Namespace: "c", Name: "loud", UID: "3"}, Name: "app"}: {State: "running", Annotations: map[string]string{"sweepd.io/log-max-size": "1Mi"}},
		},
		Watched: map[logdir.Container]Watched{
			{Pod: cri.Pod{Namespace: "a", Name: "big", UID: "1"}, Name: "app"}: {},
			{Pod: cri.Pod{Namespace: "c", Name: "loud", UID: "3"}, Name: "app"}: {
				LimitBytes: 512 << 10, Loud: true, Readers: Readers{List: logapi.Readers{{Name: "logs/otel", LagBytes: new(int64(2048))}, {Name: "\x1b"}}},
			},
		},
		Storage: func(context.Context) (cri.Storage, error) {
			return cri.Storage{ImageBytes: 2048, ImageDir: top, WritableBytes: 100, WritableDir: top}, nil
		},
	}.Take(t.Context())
	program.Must(t, err)
	totals := Totals{Containers: 4, BytesPerSecond: 3072, Files: 7, DiskBytes: 8192 + 512 + 100, ArchiveBytes: 1536, BudgetBytes: 1 << 30}
	if diff := cmp.Diff(totals, got.Totals, cmpopts.IgnoreFields(Totals{}, "FilesystemBytes", "FreeBytes")); diff != "" || got.Totals.FreeBytes >= got.Totals.FilesystemBytes {
		t.Errorf("%+v\n%s", got.Totals, diff)
	}

	got.Totals.FreeBytes, got.Totals.FilesystemBytes = 3<<30, 8<<30
	got.Disk.UsedBytes, got.Disk.OtherBytes = 5<<30, 4<<30
	var table strings.Builder
	program.Must(t, got.WriteTable(&table, now))
	const want = `POD       CONTAINER  STATE         RATE     LIVE/LIMIT  FILES  ON DISK  HISTORY  READERS           LAG
c/loud    app        running,loud  3.0Ki/s  100B/512Ki  1      100B     30s      logs/otel,\u001b  2.0Ki,?
a/big     app        exited        0B/s     2.0Ki/10Mi  4      8.0Ki    3d       none              -
b/gone    job        archived      0B/s     -           1      512B     5m       -                 -
d/silent  app        unknown       0B/s     0B/10Mi     1      0B       -        -                 -

Total: 4 containers, 3.0Ki/s, 7 files, 8.6Ki of a 1Gi budget (archive 1.5Ki), 3.0Gi of 8.0Gi free
Disk: 5.0Gi used: logs 8.6Ki, writable layers 100B, images 2.0Ki, other 4.0Gi
`
	if diff := cmp.Diff(want, table.String()); diff != "" {
		t.Error(diff)
	}
}
