package bucket

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/program"
)

// footerOf has one member for each pod. Every third pod has the same owner, and all have labels that fill a block soon.
func footerOf(serial int, pods ...int) (PackKey, *Footer) {
	at := packTime.Add(time.Duration(serial) * time.Second)
	footer := &Footer{Version: Version, Node: "node", Sealed: at}
	for i, pod := range pods {
		footer.Pods = append(footer.Pods, podinfo.Pod{
			Namespace: "ns" + strings.Repeat("x", pod%2), Name: fmt.Sprint("pod-", pod), UID: "uid", Created: packTime,
			Owners: []podinfo.Owner{{Kind: "Job", Name: fmt.Sprint("job-", pod%3)}},
			Labels: map[string]string{"serial": fmt.Sprint(serial), "long": strings.Repeat("l", 9000)},
		})
		m := Member{Span: Span{Offset: int64(i), Size: 10}, Place: Place{File: 1, Offset: int64(serial)}, Length: 1, First: at, Last: at}
		footer.Runs = append(footer.Runs, Run{Pod: i, Container: "app", Members: []Member{m}})
	}
	return PackKey{At: at, Node: "node", ID: fmt.Sprint(serial)}, footer
}

func contentOf(t testing.TB, tables ...*table) []byte {
	merged, err := mergeTables(context.Background(), tables, "")
	program.Must(t, err)
	content, err := io.ReadAll(io.NewSectionReader(merged.file, 0, merged.size))
	program.Must(t, err)
	return content
}

func openContent(content []byte) (*table, error) {
	t, err := readTable(bytes.NewReader(content), int64(len(content)))
	if err == nil {
		t.read = func(_ context.Context, span Span) ([]byte, error) { return content[span.Offset:][:span.Size], nil }
	}
	return t, err
}

func TestACatalogAgreesWithItsFooters(t *testing.T) {
	program.Must(t, flag.Set("rapid.seed", "1"))
	store, ctx := &Store{now: time.Now}, t.Context()
	rapid.Check(t, func(r *rapid.T) {
		var b builder
		members, newest := map[PodID][]Stored{}, map[PodID]podinfo.Pod{}
		for _, serial := range rapid.SliceOfNDistinct(rapid.IntRange(0, 99), 1, 20, rapid.ID).Draw(r, "packs") {
			key, footer := footerOf(serial, rapid.SliceOfNDistinct(rapid.IntRange(0, 30), 0, 6, rapid.ID).Draw(r, "pods")...)
			for i, pod := range footer.Pods {
				id := PodID{pod.Namespace, pod.Name, pod.UID, key.Node}
				if !slices.ContainsFunc(members[id], func(m Stored) bool { return m.Pack.At.After(key.At) }) {
					newest[id] = pod
				}
				members[id] = append(members[id], Stored{Member: footer.Runs[i].Members[0], Pack: &key})
			}
			if b.add(key, footer); rapid.Bool().Draw(r, "flush") {
				program.Must(t, b.flush(ctx))
			}
		}
		program.Must(t, b.flush(ctx))
		opened, err := openContent(contentOf(t, b.tables()...))
		program.Must(t, err)

		q := PodID{
			Namespace: rapid.SampledFrom([]string{"", "ns", "nsx", "n"}).Draw(r, "namespace"),
			Name:      rapid.SampledFrom([]string{"", "", "pod-1", "pod-2", "pod-20"}).Draw(r, "pod"),
		}
		owner := rapid.SampledFrom([]string{"", "job-0", "job-1", "pod-1"}).Draw(r, "owner")
		maps.DeleteFunc(newest, func(id PodID, pod podinfo.Pod) bool {
			return q.Namespace != "" && q.Namespace != id.Namespace || q.Name != "" && q.Name != id.Name || owner != "" && owner != pod.Owners[0].Name
		})
		found := map[PodID]podinfo.Pod{}
		program.Must(t, store.pods(ctx, Keep{}, opened, q, owner, func(e *PodEntry) error {
			found[e.PodID] = e.Record()
			var listed []Stored
			err := opened.members(ctx, Keep{}, e.key(memberRows, "app"), func(_ PodID, _ string, more []Stored) error {
				listed = append(listed, more...)
				return nil
			})
			byPlace := cmpopts.SortSlices(func(a, b Stored) bool { return a.Place.Offset < b.Place.Offset })
			if diff := cmp.Diff(members[e.PodID], listed, byPlace); diff != "" || e.Runs[0].Members != len(listed) {
				r.Fatalf("%+v: %s", e.Runs, diff)
			}
			return err
		}))
		if diff := cmp.Diff(newest, found); diff != "" {
			r.Fatal(diff)
		}
	})
}

func smallCatalog(t testing.TB) []byte {
	var b builder
	b.add(footerOf(1, 1, 2))
	b.add(footerOf(2, 2))
	program.Must(t, b.flush(context.Background()))
	return contentOf(t, b.tables()...)
}

// readWhole reads all that a query or a merge could.
func readWhole(content []byte) error {
	t, err := openContent(content)
	if err != nil {
		return err
	}
	ctx, store := context.Background(), &Store{now: time.Now}
	merged, err := mergeTables(ctx, []*table{t}, "")
	if err == nil {
		defer merged.file.(io.Closer).Close()
	}
	return errors.Join(err,
		t.members(ctx, Keep{}, memberRows, func(PodID, string, []Stored) error { return nil }),
		store.pods(ctx, Keep{}, t, PodID{}, "", func(e *PodEntry) error {
			e.Record()
			return nil
		}))
}

func TestACatalogThatIsCutShortIsRefused(t *testing.T) {
	content := smallCatalog(t)
	program.Must(t, readWhole(content))
	for size := range content {
		if err := readWhole(content[:size]); !errors.Is(err, errBadCatalog) {
			t.Fatalf("its first %d bytes give %v", size, err)
		}
		if err := readWhole(content[size+1:]); !errors.Is(err, errBadCatalog) {
			t.Fatalf("all but its first %d bytes give %v", size+1, err)
		}
	}
}

// FuzzReadCatalog mends the checksums, so that the fuzzer reaches what lies behind them.
func FuzzReadCatalog(f *testing.F) {
	content := smallCatalog(f)
	opened, err := openContent(content)
	program.Must(f, err)
	for _, b := range opened.blocks {
		rows, err := unpack(content[b.Offset:][:b.Size], maxBlock)
		program.Must(f, err)
		f.Add(content[:len(content)-int(catalogTrailerSize)], uint16(len(opened.encodeHead())-int(catalogTrailerSize)), rows)
	}
	f.Fuzz(func(t *testing.T, body []byte, headSize uint16, rows []byte) {
		head := body[len(body)-min(int(headSize), len(body)):]
		trailer := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(head))), crc32.ChecksumIEEE(head))
		var packed bytes.Buffer
		program.Must(t, writeMember(&packed, rows, 1))
		ofRows := &table{blocks: []block{{Span: Span{Size: int64(packed.Len())}, first: (&fields{rest: rows}).text()}}}
		for _, content := range [][]byte{body, slices.Concat(body, trailer, []byte(catalogMagic)), append(packed.Bytes(), ofRows.encodeHead()...)} {
			if err := readWhole(content); err != nil && !errors.Is(err, errBadCatalog) {
				t.Fatal(err)
			}
		}
	})
}
