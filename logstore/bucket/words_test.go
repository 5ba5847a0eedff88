package bucket_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/index"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/s3"
)

// sendWords stores a pack with three members for each of two namespaces, and returns those of shop. Each has the word NAMESPACE_NAME_N.
func sendWords(t *testing.T, client *bucket.Client, at time.Time, name string) (shop []bucket.Stored) {
	var pack, filters bytes.Buffer
	w := bucket.NewWriter(&pack, &filters)
	for _, namespace := range []string{"shop", "bank"} {
		run := logdir.RunID{Container: logdir.Container{Pod: cri.Pod{Namespace: namespace, Name: "web", UID: "u"}, Name: "app"}}
		for n := range 3 {
			records := fmt.Appendf(nil, "%s stdout F common %s_%s_%d\n", at.Format(time.RFC3339), namespace, name, n)
			_, err := w.Add(run, bucket.Chunk{Records: records, Place: bucket.Place{File: at.UnixNano() + int64(n)}, Filter: new(index.Builder).Filter(records)}, 1)
			program.Must(t, err)
		}
	}
	size, err := w.Finish("node-a", at, func(cri.Pod) podinfo.Pod { return podinfo.Pod{} })
	program.Must(t, err)
	key := &bucket.PackKey{At: at, Node: "node-a", ID: name}
	program.Must(t, client.Put(t.Context(), key.String(), bytes.NewReader(pack.Bytes()), size))
	footer, err := client.Footer(t.Context(), key.String())
	program.Must(t, err)
	for _, m := range footer.Runs[0].Members {
		shop = append(shop, bucket.Stored{Member: m, Pack: key})
	}
	return shop
}

func TestWordTablesAndPacksRuleOutTheSameMembers(t *testing.T) {
	server := s3.StartOrSkip(t)
	s3.Admin.Use(t)
	client, err := bucket.New(server.Settings("words"), "c")
	program.Must(t, err)
	t.Cleanup(client.Close)
	hour := time.Now().UTC().Add(-3 * time.Hour).Truncate(time.Hour)
	var members []bucket.Stored
	for n := range 20 {
		members = append(members, sendWords(t, client, hour.Add(time.Duration(n)*time.Minute), fmt.Sprint("p", n))...)
	}
	program.Must(t, client.Put(t.Context(), bucket.PackKey{At: hour, Node: "node-b", ID: "junk"}.String(), strings.NewReader("junk"), 4))
	newStore := func(ttl time.Duration) *bucket.Store {
		return bucket.NewStore(client, ttl, slog.New(slog.DiscardHandler))
	}

	// check returns the requests of a new store's search for one word.
	check := func(state string) s3.Counts {
		t.Helper()
		var first s3.Counts
		store := newStore(0)
		server.TakeCounts()
		for i, word := range []string{"shop_p7_1", "bank_p7_1", "common"} {
			want := slices.Repeat([]bool{word == "common"}, len(members))
			want[7*3+1] = word != "bank_p7_1"
			if got := store.MayMatch(t.Context(), "shop", members, index.Need{Keys: index.AppendKeys(nil, []byte(word))}); !slices.Equal(got, want) {
				t.Errorf("%s, %s: got %v", state, word, got)
			}
			if i == 0 {
				first = server.TakeCounts()
			}
		}
		return first
	}
	if counts := check("packs alone"); counts.Gets != 20 {
		t.Errorf("the filters of 20 packs took %+v", counts)
	}

	upkeep := func(store *bucket.Store) {
		program.Must(t, store.Maintain(t.Context()))
		program.Must(t, store.IndexWords(t.Context()))
	}
	store := newStore(0)
	upkeep(store)
	if counts := check("tables"); counts.Gets != 2 || counts.Lists != 1 {
		t.Errorf("a table's head and one row took %+v", counts)
	}
	server.TakeCounts()
	program.Must(t, store.IndexWords(t.Context()))
	if counts := server.TakeCounts(); counts.Total() > 0 {
		t.Errorf("with nothing new it made %+v", counts)
	}

	restarted := newStore(0)
	restarted.SetClock(func() time.Time { return time.Now().Add(time.Hour) })
	program.Must(t, restarted.IndexWords(t.Context()))
	if counts := server.TakeCounts(); counts.Deletes > 0 {
		t.Errorf("a replica that had just started made %+v", counts)
	}

	key := store.WordTables(t.Context(), hour, "shop")[0]
	table, _, err := client.Tail(t.Context(), key, 1<<20)
	program.Must(t, err)
	head := len(members)*bucket.ColumnSize + 4
	for state, content := range map[string][]byte{
		"a blank head": make([]byte, len(table)),
		"blank rows":   slices.Concat(table[:head], make([]byte, len(table)-head)),
		"a cut table":  table[:head+1],
	} {
		program.Must(t, client.Put(t.Context(), key, bytes.NewReader(content), int64(len(content))))
		check(state)
	}

	server.Inject(s3.Down)
	if may := newStore(0).MayMatch(t.Context(), "shop", members[:1], index.Need{Keys: []index.Key{1}}); !may[0] {
		t.Error("a filter that could not be read ruled its member out")
	}
	server.Inject(s3.Healthy)

	const foreign = "words/ttl/notes/a"
	program.Must(t, client.Put(t.Context(), foreign, strings.NewReader("a"), 1))
	later := newStore(time.Hour)
	later.SetClock(func() time.Time { return time.Now().Add(time.Hour) })
	upkeep(later)
	if left := server.Keys(t, "words/v1/c/words/"); len(left) != 1 || !strings.HasSuffix(left[0], foreign) {
		t.Errorf("after the packs' expiry there is %q", left)
	}
}
