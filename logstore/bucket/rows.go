package bucket

import (
	"bytes"
	"cmp"
	"encoding/json"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sweepd/sweepd/logstore/podinfo"
)

// A row's key is its kind and its names, each with a NUL after it.
const (
	// memberRows have a namespace, pod, UID, node and container. There is one for each run in each pack.
	memberRows = "m"
	// podRows have a namespace, pod, UID and node. A table has one for each pod.
	podRows = "p"

	// maxRecord and maxEntryRuns keep a pod's entry within one block, and one frame of the log API.
	maxRecord    = 256 << 10
	maxEntryRuns = 1000
	maxOwners    = 16
)

type row struct {
	key   string
	value []byte
}

// rowKey ends at the first empty name, and is then a prefix of keys.
func rowKey(kind string, names ...string) string {
	if at := slices.Index(names, ""); at >= 0 {
		names = names[:at]
	}
	if len(names) == 0 {
		return kind
	}
	return kind + strings.Join(names, "\x00") + "\x00"
}

// PodID names a pod on a node.
type PodID struct{ Namespace, Name, UID, Node string }

func (id PodID) key(kind, container string) string {
	return rowKey(kind, id.Namespace, id.Name, id.UID, id.Node, container)
}

// parseRowKey is the reverse of key.
func parseRowKey(key string) (id PodID, container string, ok bool) {
	want := 4
	if strings.HasPrefix(key, memberRows) {
		want++
	}
	names := strings.SplitN(strings.TrimSuffix(key[min(1, len(key)):], "\x00"), "\x00", want)
	if len(names) != want || slices.ContainsFunc(names, func(name string) bool { return !isName(name) }) {
		return PodID{}, "", false
	}
	return PodID{Namespace: names[0], Name: names[1], UID: names[2], Node: names[3]}, strings.Join(names[4:], ""), true
}

// nameHash is what a block's head has of the names of its pods and their owners.
func nameHash(name string) uint32 { return crc32.ChecksumIEEE([]byte(name)) }

// PodEntry is what some packs have of a pod.
type PodEntry struct {
	PodID
	// Runs are sorted by container and attempt.
	Runs []RunEntry
	// FirstSent and LastSent bound the times in those packs' keys.
	FirstSent, LastSent time.Time

	// until is the latest of the packs', or zero if one has none.
	until time.Time
	// record is JSON, which is seldom decoded, and recorded its time. That is zero for one that has only the names.
	record   []byte
	recorded time.Time
	owners   []string
}

// RunEntry is what some packs have of a run. Members that were sent twice count twice.
type RunEntry struct {
	Container string
	Attempt   int
	// Ended is true if its last line has been sent.
	Ended bool
	// Expired is true if an age limit hides members. It is not stored.
	Expired bool
	Members int
	Bytes   int64
	// First and Last bound its lines' times. They are zero without members.
	First, Last time.Time
}

// Record returns the pod's newest record. It may have only the names.
func (e *PodEntry) Record() podinfo.Pod {
	var record podinfo.Pod
	if bytes.Count(e.record, []byte("{")) > maxEntryRuns*10 || json.Unmarshal(e.record, &record) != nil {
		record = podinfo.Pod{}
	}
	record.Namespace, record.Name, record.UID = e.Namespace, e.Name, e.UID
	return record
}

func (e *PodEntry) setRecord(record podinfo.Pod) {
	isOdd := func(o podinfo.Owner) bool { return !isName(o.Name) || !isName(o.Kind) }
	record.Owners = slices.DeleteFunc(slices.Clone(record.Owners[:min(len(record.Owners), maxOwners)]), isOdd)
	e.owners = nil
	for _, owner := range record.Owners {
		e.owners = append(e.owners, owner.Name)
	}
	record.Namespace, record.Name, record.UID = "", "", "" // The key has them.
	e.record, _ = json.Marshal(record)                     // It came from JSON.
	if len(e.record) > maxRecord {
		e.record, _ = json.Marshal(podinfo.Pod{Created: record.Created, Deleted: record.Deleted, Owners: record.Owners})
	}
}

// add takes in what other packs have of the same pod.
func (e *PodEntry) add(other *PodEntry) {
	e.FirstSent, e.LastSent, e.until = earlier(e.FirstSent, other.FirstSent), later(e.LastSent, other.LastSent), laterEnd(e.until, other.until)
	newer, older := e, other
	if other.recorded.After(e.recorded) {
		newer, older = other, e
	}
	if older.recorded.IsZero() || bytes.Equal(e.record, other.record) {
		e.record, e.owners = newer.record, newer.owners
	} else {
		e.setRecord(newer.Record().WithEarlier(older.Record()))
	}
	e.recorded = newer.recorded
	for _, run := range other.Runs {
		e.addRun(run)
	}
}

// addRun drops a crash loop's oldest runs, if there are too many.
func (e *PodEntry) addRun(run RunEntry) {
	at, known := slices.BinarySearchFunc(e.Runs, run, func(a, b RunEntry) int {
		return cmp.Or(strings.Compare(a.Container, b.Container), cmp.Compare(a.Attempt, b.Attempt))
	})
	if known {
		own := &e.Runs[at]
		own.Ended, own.Members, own.Bytes = own.Ended || run.Ended, own.Members+run.Members, own.Bytes+run.Bytes
		own.Expired = own.Expired || run.Expired
		own.First, own.Last = earlier(own.First, run.First), later(own.Last, run.Last)
		return
	}
	if e.Runs = slices.Insert(e.Runs, at, run); len(e.Runs) > maxEntryRuns {
		oldest := slices.IndexFunc(e.Runs, func(r RunEntry) bool { return r.Container == run.Container })
		e.Runs = slices.Delete(e.Runs, oldest, oldest+1)
	}
}

func (e *PodEntry) encode() []byte {
	to := appendTimes(make([]byte, 0, len(e.record)+128), e.FirstSent, e.LastSent, e.until, e.recorded)
	to = appendInts(appendText(to, e.record), int64(len(e.owners)))
	for _, owner := range e.owners {
		to = appendText(to, owner)
	}
	to = appendInts(to, int64(len(e.Runs)))
	for _, run := range e.Runs {
		to = appendInts(appendText(to, run.Container), int64(run.Attempt), int64(run.Members), run.Bytes)
		to = appendTimes(appendFlag(to, run.Ended), run.First, run.Last)
	}
	return to
}

// decodePod returns an entry whose record points into the row.
func decodePod(r row) (*PodEntry, error) {
	f := fields{rest: r.value}
	id, _, ok := parseRowKey(r.key)
	e := &PodEntry{PodID: id, FirstSent: f.time(), LastSent: f.time(), until: f.time(), recorded: f.time(), record: f.bytes()}
	for range f.count(maxOwners) {
		e.owners = append(e.owners, f.text())
	}
	for range f.count(min(maxEntryRuns, len(f.rest))) {
		run := RunEntry{
			Container: f.text(), Attempt: f.count(math.MaxInt), Members: f.count(math.MaxInt), Bytes: f.int(),
			Ended: f.flag(), First: f.time(), Last: f.time(),
		}
		f.require(isName(run.Container))
		e.Runs = append(e.Runs, run)
	}
	if !ok || f.bad || len(e.record) > maxRecord {
		return nil, badCatalog("a pod's row is malformed")
	}
	return e, nil
}

// Stored is a member, and where it is.
type Stored struct {
	Member
	Pack    *PackKey
	Attempt int
}

// rowsOf returns a pack's rows, in no order.
func rowsOf(key PackKey, footer *Footer) []row {
	rows := make([]row, 0, len(footer.Pods)+len(footer.Runs))
	entries := make([]PodEntry, len(footer.Pods))
	for i, pod := range footer.Pods {
		id := PodID{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Node: key.Node}
		entries[i] = PodEntry{PodID: id, FirstSent: key.At, LastSent: key.At, until: key.Until}
		if entries[i].setRecord(pod); !pod.Created.IsZero() {
			entries[i].recorded = later(footer.Sealed, time.Unix(0, 0))
		}
	}
	for _, run := range footer.Runs {
		entry := RunEntry{Container: run.Container, Attempt: run.Attempt, Ended: run.Ended, Members: len(run.Members)}
		for _, m := range run.Members {
			entry.Bytes, entry.First, entry.Last = entry.Bytes+m.Size, earlier(entry.First, m.First), later(entry.Last, m.Last)
		}
		if entries[run.Pod].addRun(entry); len(run.Members) > 0 {
			rows = append(rows, row{key: entries[run.Pod].key(memberRows, run.Container), value: encodeMembers(key, run)})
		}
	}
	for i := range entries {
		rows = append(rows, row{key: entries[i].key(podRows, ""), value: entries[i].encode()})
	}
	return rows
}

func encodeMembers(key PackKey, run Run) []byte {
	to := appendText(appendTimes(make([]byte, 0, 128), key.At, key.Until), key.ID)
	to = appendInts(to, int64(run.Attempt), int64(len(run.Members)))
	for _, m := range run.Members {
		to = appendInts(to, m.Offset, m.Size, m.Place.File, m.Place.Offset, m.Length, m.After.File, m.After.Offset, m.Filter.Offset, m.Filter.Size)
		to = appendTimes(appendFlag(to, m.Gap), m.First, m.Last)
	}
	return to
}

func decodeMembers(r row, keep Keep, node string) (members []Stored, err error) {
	f := fields{rest: r.value}
	pack := &PackKey{Keep: keep, Node: node, At: f.time(), Until: f.time(), ID: f.text()}
	f.require(pack.ID == "" || isName(pack.ID))
	attempt := f.count(math.MaxInt)
	for range f.count(min(maxMembers, len(f.rest))) {
		m := Member{
			Span: Span{f.int(), f.int()}, Place: Place{f.int(), f.int()}, Length: f.int(), After: Place{f.int(), f.int()},
			Filter: Span{f.int(), f.int()}, Gap: f.flag(), First: f.time(), Last: f.time(),
		}
		f.require(m.isWithin(MaxPack))
		members = append(members, Stored{Member: m, Pack: pack, Attempt: attempt})
	}
	if f.bad {
		return nil, badCatalog("a row of members is malformed")
	}
	return members, nil
}
