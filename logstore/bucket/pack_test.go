package bucket

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

var packTime = time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)

func packedRun(pod string) logdir.RunID {
	return logdir.RunID{Container: logdir.Container{Pod: cri.Pod{Namespace: "shop", Name: pod, UID: "uid-" + pod}, Name: "app"}}
}

func withLabel(pod cri.Pod) podinfo.Pod {
	return podinfo.Pod{Labels: map[string]string{"pod": pod.Name}}
}

func smallPack(t testing.TB) []byte {
	var pack bytes.Buffer
	w := NewWriter(&pack, &bytes.Buffer{})
	chunk := Chunk{Records: []byte("2026-03-04T05:06:07.5Z stdout F hello\n"), Place: Place{File: packTime.UnixNano()}, Filter: []byte("words")}
	_, addErr := w.Add(packedRun("a"), chunk, 1)
	w.End(packedRun("b"))
	if _, err := w.Finish("node-1", packTime, withLabel); err != nil || addErr != nil {
		t.Fatal(addErr, err)
	}
	return pack.Bytes()
}

func bytesOf(pack []byte, s Span) []byte { return pack[s.Offset : s.Offset+s.Size] }

func TestAPackGivesBackWhatWasAdded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type added struct {
			chunk       Chunk
			first, last time.Time
		}
		var pack, printed bytes.Buffer
		w := NewWriter(&pack, &bytes.Buffer{})
		want := map[logdir.RunID][]added{}
		var last logdir.RunID
		for range rapid.IntRange(0, 8).Draw(t, "members") {
			id := packedRun(rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "pod"))
			var a added
			for i := range rapid.IntRange(1, 6).Draw(t, "records") {
				at := packTime.Add(time.Duration(rapid.IntRange(0, 3000).Draw(t, "ms")) * time.Millisecond)
				if i == 0 || at.Before(a.first) {
					a.first = at
				}
				if at.After(a.last) {
					a.last = at
				}
				text := strings.ReplaceAll(rapid.String().Draw(t, "text"), "\n", "")
				a.chunk.Records = fmt.Appendf(a.chunk.Records, "%s stdout F %s\n", at.Format(time.RFC3339Nano), text)
			}
			a.chunk.Filter = bytes.Repeat([]byte{7}, rapid.SampledFrom([]int{0, 1, maxWrapped, maxWrapped + 1}).Draw(t, "filter"))
			if _, err := w.Add(id, a.chunk, rapid.SampledFrom([]int{1, 6}).Draw(t, "level")); err != nil {
				t.Fatal(err)
			}
			if id != last {
				fmt.Fprintf(&printed, "==> shop/%s/app <==\n", id.Container.Pod.Name)
			}
			printed.Write(a.chunk.Records)
			last, want[id] = id, append(want[id], a)
		}
		size, err := w.Finish("node-1", packTime, withLabel)
		if err != nil || size != int64(pack.Len()) {
			t.Fatal(size, pack.Len(), err)
		}

		whole, err := gzip.NewReader(bytes.NewReader(pack.Bytes()))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(whole); err != nil || !bytes.Equal(got, printed.Bytes()) {
			t.Fatalf("as one gzip file: %q, %v", got, err)
		}
		footer, err := ReadFooter(bytes.NewReader(pack.Bytes()), size)
		if err != nil || len(footer.Runs) != len(want) {
			t.Fatal(footer, err)
		}
		for _, run := range footer.Runs {
			id := footer.ID(run)
			if len(run.Members) != len(want[id]) || footer.Pods[run.Pod].Labels["pod"] != id.Container.Pod.Name {
				t.Fatalf("%v: %+v", id, run)
			}
			for i, m := range run.Members {
				a := want[id][i]
				records, recordsErr := m.Records(bytesOf(pack.Bytes(), m.Span))
				filter, filterErr := Unwrap(bytesOf(pack.Bytes(), m.Filter))
				if !bytes.Equal(records, a.chunk.Records) || !bytes.Equal(filter, a.chunk.Filter) || !m.First.Equal(a.first) || !m.Last.Equal(a.last) {
					t.Fatalf("%+v has %q (%v, %v), want %v to %v", m, records, recordsErr, filterErr, a.first, a.last)
				}
			}
		}
	})
}

func TestJoinGivesEachByteOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const files, size = 3, 12
		var members []Member
		sent := map[Place]bool{}
		for range rapid.IntRange(1, 12).Draw(t, "members") {
			m := Member{Place: Place{File: rapid.Int64Range(1, files).Draw(t, "file"), Offset: rapid.Int64Range(0, size-1).Draw(t, "offset")}}
			m.Length, m.After = rapid.Int64Range(1, size-m.Place.Offset).Draw(t, "length"), m.Place
			if m.Place.Offset == 0 {
				m.After = Place{File: m.Place.File - 1, Offset: min(m.Place.File-1, 1) * size}
			}
			for i := range m.Length {
				sent[Place{m.Place.File, m.Place.Offset + i}] = true
			}
			members = append(members, m)
		}
		next := int64(size) // The first byte of file 1.
		for _, part := range Join(members) {
			m := members[part.Index]
			start := m.Place.File*size + m.Place.Offset + part.Skip
			if start < next || part.Continues != (start == next) {
				t.Fatalf("%+v of %+v follows byte %d", part, m, next)
			}
			for i := part.Skip; i < m.Length; i++ {
				delete(sent, Place{m.Place.File, m.Place.Offset + i})
			}
			next = m.Place.File*size + m.End().Offset
		}
		if len(sent) > 0 {
			t.Fatalf("missing: %v", sent)
		}
	})
}

// withFooter returns a pack whose footer is any text.
func withFooter(t testing.TB, footer []byte) []byte {
	var packed bytes.Buffer
	if err := writeMember(&packed, footer, 1); err != nil {
		t.Fatal(err)
	}
	const lines = 100
	trailer := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16([]byte(magic), Version), lines)
	return appendWrapped(appendWrapped(make([]byte, lines), packed.Bytes()), trailer)
}

func TestABadObjectIsRefusedCheaply(t *testing.T) {
	good := smallPack(t)
	const head = `{"version":1,"node":"n","pods":[{"namespace":"a","name":"b","uid":"c"}],"runs":[`
	member := func(fields string) []byte {
		return withFooter(t, []byte(head+`{"container":"app","members":[{`+fields+`}]}]}`))
	}
	if pack := member(`"size":50,"length":1`); !isReadable(pack) {
		t.Fatal("the cases below are refused for another reason")
	}
	for name, pack := range map[string][]byte{
		"empty":                  nil,
		"text":                   bytes.Repeat([]byte("hello\n"), 100),
		"cut short":              good[:len(good)-1],
		"start lost":             good[1:],
		"a bomb":                 withFooter(t, make([]byte, 4*maxFooter)),
		"many empty runs":        withFooter(t, []byte(head+strings.Repeat("{},", 1<<20)+"{}]}")),
		"no such pod":            withFooter(t, []byte(head+`{"pod":1,"container":"app"}]}`)),
		"an escape in a name":    withFooter(t, []byte(head+`{"container":"\u001b[2J"}]}`)),
		"a member past the end":  member(`"offset":60,"size":50,"length":1`),
		"an offset that wraps":   member(`"offset":9223372036854775807,"size":50,"length":1`),
		"a member of a gigabyte": member(`"size":50,"length":1000000000`),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := ReadFooter(bytes.NewReader(pack), int64(len(pack)))
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrDamaged) || used > maxFooter {
			t.Errorf("%s: %v, with %d bytes", name, err, used)
		}
	}
}

func isReadable(pack []byte) bool {
	_, err := ReadFooter(bytes.NewReader(pack), int64(len(pack)))
	return err == nil
}

func TestAFullPackIsStillReadable(t *testing.T) {
	var pack bytes.Buffer
	w := NewWriter(&pack, &bytes.Buffer{})
	far := Place{File: packTime.UnixNano(), Offset: 1 << 40}
	for i := 0; !w.IsFull(); i++ {
		id := packedRun(fmt.Sprintf("%0200d", i%(maxRuns-1)))
		if _, err := w.Add(id, Chunk{Records: []byte("x\n"), Place: far, After: far, Gap: true, Filter: []byte("f")}, 1); err != nil {
			t.Fatal(err)
		}
	}
	large := podinfo.Pod{Containers: make([]podinfo.Container, 500)}
	if _, err := w.Finish("node-1", packTime, func(cri.Pod) podinfo.Pod { return large }); err != nil || !isReadable(pack.Bytes()) {
		t.Fatal("not readable", err)
	}
}

func FuzzReadPack(f *testing.F) {
	f.Add(smallPack(f), false)
	f.Add([]byte(`{"version":1,"node":"n","pods":[{"namespace":"a","name":"b","uid":"c"}],"runs":[{"container":"c","members":[{"size":9,"length":1}]}]}`), true)
	f.Fuzz(func(t *testing.T, pack []byte, isFooter bool) {
		if isFooter {
			pack = withFooter(t, pack) // A checksum would keep changes away from the footer's fields.
		}
		footer, err := ReadFooter(bytes.NewReader(pack), int64(len(pack)))
		if err != nil {
			if !errors.Is(err, ErrDamaged) {
				t.Fatal(err)
			}
			return
		}
		for _, run := range footer.Runs {
			footer.ID(run)
			Join(run.Members)
			for _, m := range run.Members {
				_, _ = Unwrap(bytesOf(pack, m.Filter))
				if records, err := m.Records(bytesOf(pack, m.Span)); err == nil && int64(len(records)) != m.Length {
					t.Fatalf("%d bytes in %+v", len(records), m)
				}
			}
		}
	})
}

func TestKeysSayWhenAPackExpires(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		key       string
		ttl, want time.Duration
	}{
		{"packs/ttl/20260304/05/20260304T050607Z_node-1.example_ab12.gz", 0, 0},
		{"packs/ttl/20260304/05/20260304T050607Z_n_ab12.gz", day, day},
		{"packs/age-3600s/20260304/05/20260304T050607Z_n_ab12_20260304T053607Z.gz", 0, 30 * time.Minute},
		{"packs/age-3600s/20260304/05/20260304T050607Z_n_ab12_20260304T053607Z.gz", time.Minute, time.Minute},
		{"packs/hold/20260304/05/20260304T050607Z_n_ab12_20260403T050607Z.gz", day, 30 * day},
		{"packs/hold-age-3600s/20260304/05/20260304T050607Z_n_ab12_20260304T060607Z.gz", time.Minute, time.Hour},
	} {
		key, ok := ParsePackKey(c.key)
		if got := key.Expires(c.ttl); !ok || got.IsZero() != (c.want == 0) || c.want > 0 && got.Sub(packTime) != c.want {
			t.Errorf("%s under %v: %v, %v", c.key, c.ttl, got, ok)
		}
	}
	for _, foreign := range []string{
		"", "packs/ttl/notes.txt", "packs/age-0s/20260304/05/20260304T050607Z_n_a.gz", "packs/ttl/20260304/06/20260304T050607Z_n_a.gz",
		"packs/ttl/20260304/05/20260304T050607Z_n_a", "other/ttl/20260304/05/20260304T050607Z_n_a.gz",
	} {
		if _, ok := ParsePackKey(foreign); ok {
			t.Errorf("%q is taken for a pack", foreign)
		}
	}
}
