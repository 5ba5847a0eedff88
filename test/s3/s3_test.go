package s3

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/test/program"
)

func TestTheServerKeepsToItsKeysAndFaults(t *testing.T) {
	server, ctx := StartOrSkip(t), t.Context()
	clientWith := func(key Key) *bucket.Client {
		key.Use(t)
		client, err := bucket.New(server.Settings("prefix"), "cluster")
		program.Must(t, err)
		t.Cleanup(client.Close)
		return client
	}
	writer, admin := clientWith(Writer), clientWith(Admin)

	program.Must(t, writer.Put(ctx, "a/b", strings.NewReader("content"), 7))
	if _, _, err := writer.Tail(ctx, "a/b", 4); bucket.Code(err) != "AccessDenied" {
		t.Errorf("the writer reads: %v", err)
	}
	if tail, size, err := admin.Tail(ctx, "a/b", 4); string(tail) != "tent" || size != 7 {
		t.Errorf("read %q of %d bytes: %v", tail, size, err)
	}
	if _, _, err := admin.Tail(ctx, "a/c", 4); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing key gives %v", err)
	}
	if counts := server.TakeCounts(); counts.Puts != 1 || counts.Gets != 3 || counts.Total() != 4 {
		t.Errorf("counted %+v", counts)
	}

	server.Inject(Flaky)
	for range 8 {
		program.Must(t, writer.Put(ctx, "a/b", strings.NewReader("content"), 7))
	}
	if counts := server.TakeCounts(); counts.Puts <= 8 {
		t.Errorf("no request was tried again: %+v", counts)
	}
	server.Inject(Down)
	if _, err := admin.Folders(ctx, "a/"); err == nil {
		t.Error("it answers while it is down")
	}
}
