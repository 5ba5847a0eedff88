package bucket_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/s3"
)

// world is one cluster in a real bucket, with a clock that the test moves.
type world struct {
	*testing.T
	server  *s3.Server
	cluster string
	client  *bucket.Client
	clock   atomic.Int64
	log     program.Buffer
	serial  int64
}

func newWorld(t *testing.T, server *s3.Server, cluster string) *world {
	w := &world{T: t, server: server.WithOwnProxy(t), cluster: cluster}
	var err error
	w.client, err = bucket.New(w.server.Settings("shared"), cluster)
	program.Must(t, err)
	t.Cleanup(w.client.Close)
	// The bucket dates objects by the real clock, which must be the earlier.
	w.clock.Store(time.Now().Add(48 * time.Hour).Truncate(24 * time.Hour).Add(time.Minute).Unix())
	return w
}

func (w *world) now() time.Time          { return time.Unix(w.clock.Load(), 0).UTC() }
func (w *world) pass(time time.Duration) { w.clock.Add(int64(time.Seconds())) }

func (w *world) replica(ttl time.Duration) *bucket.Store {
	store := bucket.NewStore(w.client, ttl, slog.New(slog.NewTextHandler(&w.log, nil)))
	store.SetClock(w.now)
	return store
}

// send uploads a pack with one line of a pod. The key's At is now, unless it is set.
func (w *world) send(pod string, key bucket.PackKey) bucket.PackKey {
	w.Helper()
	if w.serial++; key.At.IsZero() {
		key.At = w.now()
	}
	key.Node, key.ID = "node", fmt.Sprint(w.serial)
	var pack bytes.Buffer
	writer := bucket.NewWriter(&pack, new(bytes.Buffer))
	run := logdir.RunID{Container: logdir.Container{Pod: cri.Pod{Namespace: "ns", Name: pod, UID: "uid"}, Name: "app"}}
	line := key.At.Format(time.RFC3339Nano) + " stdout F line\n"
	_, err := writer.Add(run, bucket.Chunk{Records: []byte(line), Place: bucket.Place{File: w.serial}}, 1)
	program.Must(w, err)
	_, err = writer.Finish(key.Node, key.At, func(cri.Pod) podinfo.Pod { return podinfo.Pod{} })
	program.Must(w, err)
	w.put(key.String(), pack.String())
	return key
}

func (w *world) put(key, content string) {
	w.Helper()
	program.Must(w, w.client.Put(w.Context(), key, strings.NewReader(content), int64(len(content))))
}

func (w *world) keys(prefix string) (keys []string) {
	root := "shared/v1/" + w.cluster + "/"
	for _, key := range w.server.Keys(w, root+prefix) {
		keys = append(keys, strings.TrimPrefix(key, root))
	}
	return keys
}

// count returns how many members a pod has, and fails unless the pod's entry agrees.
func (w *world) count(store *bucket.Store, pod string) (count int, err error) {
	w.Helper()
	w.pass(time.Second)
	id := bucket.PodID{Namespace: "ns", Name: pod, UID: "uid", Node: "node"}
	refreshErr := store.Refresh(w.Context(), w.now())
	_, err = store.Members(w.Context(), bucket.RunQuery{PodID: id, Container: "app"}, func(bucket.Stored) {
		count++
	})
	listed := false
	_, podsErr := store.Pods(w.Context(), bucket.PodQuery{PodID: bucket.PodID{Namespace: "ns"}}, nil, func(e *bucket.PodEntry) {
		listed = listed || e.Name == pod && e.Runs[0].Members > 0
	})
	if err = errors.Join(refreshErr, err, podsErr); err == nil && listed != (count > 0) {
		w.Fatalf("%s has %d members, and is listed: %t", pod, count, listed)
	}
	return count, err
}

func (w *world) wants(store *bucket.Store, pod string, want int) {
	w.Helper()
	if count, err := w.count(store, pod); count != want || err != nil {
		w.Fatalf("at %s, %s has %d members, want %d: %v", w.now(), pod, count, want, err)
	}
}

// maintain has the replicas work at once.
func (w *world) maintain(stores ...*bucket.Store) {
	var work sync.WaitGroup
	for _, store := range stores {
		work.Go(func() {
			if err := store.Maintain(w.Context()); err != nil {
				w.Error(err)
			}
		})
	}
	work.Wait()
}

func TestStore(t *testing.T) {
	server := s3.StartOrSkip(t)
	s3.Admin.Use(t)
	for name, test := range map[string]func(*world){
		"replicas":  testReplicasAgreeThroughSlotsHoursAndDays,
		"rebuild":   testCatalogsAreMadeAgainFromThePacks,
		"late":      testALatePackIsFoundWithItsHour,
		"slow":      testASlowPackOfALargeClusterIsFound,
		"strangers": testBadObjectsAreNamedAndSkipped,
		"expiry":    testPacksExpireByTheirKeys,
		"faults":    testAFaultyBucketLosesNothing,
	} {
		t.Run(name, func(t *testing.T) { test(newWorld(t, server, name)) })
	}
}

func testReplicasAgreeThroughSlotsHoursAndDays(w *world) {
	first, second := w.replica(0), w.replica(0)
	w.pass(22 * time.Hour)
	w.send("early", bucket.PackKey{})
	for sent := 1; sent <= 25; sent++ {
		w.send("web", bucket.PackKey{})
		w.wants(first, "web", sent)
		w.pass(7 * time.Minute)
		w.maintain(first, second)
		w.wants(second, "web", sent)
	}
	for range 3 {
		w.pass(time.Hour)
		w.maintain(first, second)
	}
	var lengths []string
	for _, key := range w.keys("catalogs/") {
		lengths = append(lengths, strings.Split(path.Base(key), "_")[1])
	}
	if slices.Sort(lengths); !slices.Equal(lengths, []string{"3600", "3600", "3600", "86400"}) {
		w.Errorf("want one catalog for each hour, and one for the day: %q", w.keys("catalogs/"))
	}

	third := w.replica(0)
	w.maintain(third)
	w.server.TakeCounts()
	w.wants(third, "web", 25)
	w.wants(third, "early", 1)
	if counts := w.server.TakeCounts(); counts.Gets > 2 {
		w.Errorf("a new replica needs only the day's two hours more, and no footer: %+v", counts)
	}
}

func testCatalogsAreMadeAgainFromThePacks(w *world) {
	for range 3 {
		w.send("web", bucket.PackKey{})
		w.pass(13 * time.Hour)
	}
	store := w.replica(0)
	if _, err := w.count(store, "web"); err == nil || !strings.Contains(err.Error(), "still writing the catalogs") {
		w.Fatalf("without catalogs: %v", err)
	}
	w.maintain(store)
	w.wants(store, "web", 3)

	for _, key := range w.keys("catalogs/") {
		program.Must(w, w.client.Delete(w.Context(), key))
	}
	w.pass(time.Minute)
	w.maintain(store)
	w.wants(w.replica(0), "web", 3)

	for _, key := range w.keys("catalogs/") {
		w.put(key, "rubbish")
	}
	store = w.replica(0)
	if _, err := w.count(store, "web"); err == nil || !strings.Contains(err.Error(), "is damaged, and will be made again") {
		w.Fatalf("with damaged catalogs: %v", err)
	}
	for range 4 {
		w.pass(time.Minute)
		_ = store.Maintain(w.Context()) // It fails at each one that it finds damaged.
	}
	w.wants(store, "web", 3)
	w.wants(w.replica(0), "web", 3)
}

func testALatePackIsFoundWithItsHour(w *world) {
	store := w.replica(0)
	first := w.send("web", bucket.PackKey{})
	w.wants(store, "web", 1)
	w.pass(15 * time.Minute)
	w.maintain(store)
	w.send("web", bucket.PackKey{At: first.At})
	w.pass(70 * time.Minute)
	w.maintain(store)
	w.wants(store, "web", 2)
}

func testASlowPackOfALargeClusterIsFound(w *world) {
	const packs = 1001 // More than a page of a listing.
	store, began := w.replica(0), w.now()
	for range packs {
		w.send("web", bucket.PackKey{})
	}
	w.pass(time.Minute)
	w.wants(store, "web", packs)
	w.send("slow", bucket.PackKey{At: began})
	w.pass(10 * time.Minute)
	w.wants(store, "slow", 0) // A query does not wait for the long listing.
	if w.maintain(store); len(w.keys("catalogs/")) > 0 {
		w.Fatal("it wrote a catalog before it had listed all the packs")
	}
	program.Must(w, store.FindSlow(w.Context()))
	w.wants(store, "slow", 1)
	w.maintain(store)
	w.wants(w.replica(0), "slow", 1)
}

func testBadObjectsAreNamedAndSkipped(w *world) {
	good := w.send("web", bucket.PackKey{})
	bad := good
	bad.ID = "bad"
	w.put(bad.String(), strings.Repeat("x", 8<<20))
	strangers := []string{"packs/other/file", good.Keep.HourPrefix(good.At) + "notes.txt", "catalogs/ttl/file"}
	for _, key := range strangers {
		w.put(key, "theirs")
	}
	store := w.replica(72 * time.Hour)
	w.server.TakeCounts()
	for range 2 {
		w.wants(store, "web", 1)
		findings, err := store.Pods(w.Context(), bucket.PodQuery{}, nil, func(*bucket.PodEntry) {})
		if err != nil || len(findings.Skipped) != 1 || !strings.Contains(findings.Skipped[0], bad.String()) {
			w.Errorf("at %s it skipped %q: %v", w.now(), findings.Skipped, err)
		}
		w.pass(26 * time.Hour)
		w.maintain(store)
	}
	if counts := w.server.TakeCounts(); counts.Sent > 1<<20 {
		w.Errorf("it fetched the damaged pack: %+v", counts)
	}
	for _, key := range []string{bad.String(), "packs/other/", strangers[1], strangers[2]} {
		if strings.Count(w.log.String(), key) != 1 {
			w.Errorf("%s is not named once in:\n%s", key, &w.log)
		}
	}
	w.pass(72 * time.Hour)
	program.Must(w, store.Expirer()(w.Context()))
	w.maintain(store)
	if left := slices.Sorted(slices.Values(w.keys(""))); !slices.Equal(left, slices.Sorted(slices.Values(strangers))) {
		w.Errorf("want only the foreign objects left: %q", left)
	}
}

func testPacksExpireByTheirKeys(w *world) {
	const day = 24 * time.Hour
	neighbour := newWorld(w.T, w.server, w.cluster+"2")
	theirs := neighbour.send("ttl", bucket.PackKey{})
	start := w.now()
	lives := map[string]time.Duration{"ttl": 2 * day, "age": day, "backlog": 2 * time.Hour, "long-age": 2 * day, "hold": 5 * day, "aged-hold": 3 * day}
	keys := map[string]bucket.PackKey{
		"ttl":       {},
		"age":       {Keep: bucket.Keep{Age: day}, Until: start.Add(day)},
		"backlog":   {Keep: bucket.Keep{Age: day}, Until: start.Add(2 * time.Hour)},
		"long-age":  {Keep: bucket.Keep{Age: 9 * day}, Until: start.Add(9 * day)},
		"hold":      {Keep: bucket.Keep{Hold: true}, Until: start.Add(5 * day)},
		"aged-hold": {Keep: bucket.Keep{Hold: true, Age: 3 * day}, Until: start.Add(3 * day)},
	}
	for pod, key := range keys {
		keys[pod] = w.send(pod, key)
	}
	store := w.replica(2 * day)
	expire := store.Expirer()
	w.maintain(store)
	for _, life := range []time.Duration{2 * time.Hour, day, 2 * day, 3 * day, 5 * day} {
		for _, age := range []time.Duration{life - time.Minute, life + time.Minute} {
			w.clock.Store(start.Add(age).Unix())
			for pod := range keys {
				w.wants(store, pod, map[bool]int{true: 1}[age < lives[pod]]) // It is hidden before it is deleted.
			}
			program.Must(w, expire(w.Context()))
			w.maintain(store)
			left := w.keys("packs/")
			for pod, key := range keys {
				if exists := slices.Contains(left, key.String()); exists != (age < lives[pod]) {
					w.Errorf("after %s, the pack of %s exists: %t", age, pod, exists)
				}
			}
		}
	}
	if left := w.keys(""); len(left) > 0 {
		w.Errorf("these are left: %q", left)
	}
	program.Must(w, neighbour.replica(0).Expirer()(w.Context()))
	if left := neighbour.keys(""); !slices.Equal(left, []string{theirs.String()}) {
		w.Errorf("the other cluster, which has no ttl, has %q", left)
	}
}

func testAFaultyBucketLosesNothing(w *world) {
	store := w.replica(0)
	for range 30 {
		w.send("web", bucket.PackKey{})
		w.pass(5 * time.Second)
	}
	w.server.Inject(s3.Down)
	if _, err := w.count(store, "web"); err == nil {
		w.Error("no error while the bucket is down")
	}
	w.server.Inject(s3.Flaky)
	w.wants(store, "web", 30)
	w.pass(2 * time.Hour)
	w.maintain(store)
	w.wants(w.replica(0), "web", 30)
}
