package server

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
	"pgregory.net/rapid"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/node"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/index"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/logstore/record"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/s3"
)

var web = logdir.Container{Pod: cri.Pod{Namespace: "ns", Name: "web", UID: "u1"}, Name: "app"}

// rotation is the records of one file.
type rotation struct {
	attempt int
	start   time.Time
	records []string
}

// scene is one container's log, of which a node's real files and a real bucket each get a part.
type scene struct {
	*testing.T
	server    *s3.Server
	client    *bucket.Client
	storage   *storage
	dir       string
	rotations []rotation
	// began is the time of the first record. Each is ten seconds after the last.
	began   time.Time
	records int

	// ago dates the next packs.
	ago    time.Duration
	keep   bucket.Keep
	until  time.Time
	record podinfo.Pod
	// lost is a rotation that the agent knows it has not sent, unless it is zero.
	lost int
	// asked is called before each request to the node, and may fail it.
	asked func() error
}

var scenes int

func newScene(t *testing.T, server *s3.Server) *scene {
	scenes++
	settings := server.Settings("scenes")
	client, err := bucket.New(settings, fmt.Sprint(scenes))
	program.Must(t, err)
	t.Cleanup(client.Close)
	s := &scene{
		T: t, server: server, client: client, dir: t.TempDir(), began: time.Now().Add(-time.Hour).UTC(), asked: func() error { return nil },
		storage: newStorage(bucket.NewStore(client, 0, slog.New(slog.DiscardHandler)), settings, 30),
	}
	s.storage.packWait = 0
	return s
}

func (s *scene) timeOf(record int) time.Time {
	return s.began.Add(time.Duration(record) * 10 * time.Second)
}

// write adds a rotation with a record for each word. A + after one means that its line goes on.
func (s *scene) write(attempt int, words ...string) {
	r := rotation{attempt: attempt, start: s.timeOf(s.records)}
	for _, word := range words {
		text, isPartial := strings.CutSuffix(word, "+")
		tag := map[bool]string{true: "P", false: "F"}[isPartial]
		r.records = append(r.records, fmt.Sprintf("%s stdout %s %s\n", s.timeOf(s.records).Format(time.RFC3339Nano), tag, text))
		s.records++
	}
	s.rotations = append(s.rotations, r)
}

// save dates the file by its last record, as the runtime would have.
func (s *scene) save(path string, records []string) {
	content := []byte(strings.Join(records, ""))
	if logdir.IsGzip(path) {
		content = zipped(records)
	}
	path = filepath.Join(s.dir, path)
	program.Must(s, os.MkdirAll(filepath.Dir(path), 0o755))
	program.Must(s, os.WriteFile(path, content, 0o644))
	modified, _ := record.Start([]byte(records[len(records)-1]))
	program.Must(s, os.Chtimes(path, modified, modified))
}

func zipped(records []string) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, strings.Join(records, ""))
	_ = writer.Close()
	return packed.Bytes()
}

// keepOnNode leaves the node the rotations from one on. Every other one is compressed.
func (s *scene) keepOnNode(first int) {
	program.Must(s, os.RemoveAll(filepath.Join(s.dir, "pods")))
	program.Must(s, os.MkdirAll(filepath.Join(s.dir, "pods"), 0o755))
	for i := first; i < len(s.rotations); i++ {
		r := s.rotations[i]
		name := fmt.Sprintf("pods/ns_web_u1/app/%d.log", r.attempt)
		if i+1 < len(s.rotations) && s.rotations[i+1].attempt == r.attempt {
			if name += fmt.Sprintf(".20260102-030405_%03d", i); i%2 == 0 {
				name += ".gz"
			}
		}
		s.save(name, r.records)
	}
}

// hold gives the archive a copy of the first records of a rotation.
func (s *scene) hold(index, records int) {
	r := s.rotations[index]
	const path = "archive/v1/ns_web_u1/app/%[1]d-held-20260102T030405.000Z-until-20990101T000000.000Z/%[1]d.log.20260102-030405_000.gz"
	s.save(fmt.Sprintf(path, r.attempt), r.records[:records])
}

// upload sends a pack with the rotations in a range, in members of that many records.
func (s *scene) upload(from, to, records int) bucket.PackKey {
	var pack bytes.Buffer
	writer := bucket.NewWriter(&pack, new(bytes.Buffer))
	for i := from; i < to; i++ {
		r := s.rotations[i]
		chunk := bucket.Chunk{Place: bucket.Place{File: r.start.UnixNano()}}
		if i > 0 && s.rotations[i-1].attempt == r.attempt {
			chunk.After = bucket.Place{File: s.rotations[i-1].start.UnixNano(), Offset: int64(len(strings.Join(s.rotations[i-1].records, "")))}
		}
		if s.lost > 0 && i == s.lost+1 {
			before := s.rotations[i-2]
			chunk.Gap, chunk.After = true, bucket.Place{File: before.start.UnixNano(), Offset: int64(len(strings.Join(before.records, "")))}
		}
		for some := range slices.Chunk(r.records, records) {
			chunk.Records = []byte(strings.Join(some, ""))
			chunk.Filter = new(index.Builder).Filter(chunk.Records)
			m, err := writer.Add(logdir.RunID{Container: web, Attempt: r.attempt}, chunk, 1)
			program.Must(s, err)
			chunk.Place, chunk.After, chunk.Gap = m.End(), m.End(), false
		}
	}
	size, err := writer.Finish("node", time.Now(), func(cri.Pod) podinfo.Pod { return s.record })
	program.Must(s, err)
	key := bucket.PackKey{Keep: s.keep, Until: s.until, At: time.Now().Add(-s.ago), Node: "node", ID: fmt.Sprint(from, "-", to, "-", records)}
	program.Must(s, s.client.Put(s.Context(), key.String(), bytes.NewReader(pack.Bytes()), size))
	return key
}

func (s *scene) ask(ctx context.Context, request logapi.Request) (io.ReadCloser, error) {
	if err := s.asked(); err != nil {
		return nil, err
	}
	files := history.Node{Logs: logdir.Root{Path: filepath.Join(s.dir, "pods")}, Archive: archive.At(filepath.Join(s.dir, "archive"))}
	return node.Node{Files: files, Records: podinfo.At(s.dir), ArchiveTTL: time.Hour}.Read(ctx, request)
}

func requestFor(lines filter.Filter) logapi.Request {
	return logapi.Request{Namespace: "ns", Node: "node", Pod: "web", UID: "u1", Container: "app", Filter: lines}
}

var everyLine = requestFor(filter.Filter{Tail: -1})

func (s *scene) call(w http.ResponseWriter) call {
	return call{w: w, caller: &user.DefaultInfo{Name: "user"}, nodeTimeout: time.Minute}
}

// read returns the lines and messages of a joined read, as words.
func (s *scene) read(request logapi.Request) (lines, messages string, err error) {
	answer := httptest.NewRecorder()
	if err := (&joinedRead{storage: s.storage, call: s.call(answer), request: request, ask: s.ask}).run(s.Context()); err != nil {
		return "", "", err
	}
	return decodeWords(answer.Body, request.Filter)
}

func (s *scene) readNode(request logapi.Request) string {
	frames, err := s.ask(s.Context(), request)
	program.Must(s, err)
	lines, _, err := decodeWords(frames, request.Filter)
	program.Must(s, err)
	return lines
}

// decodeWords chooses the context again, as the plugin does.
func decodeWords(frames io.Reader, wanted filter.Filter) (lines, messages string, err error) {
	neighbours := filter.Neighbours{Before: wanted.Before, After: wanted.After, MaxHeld: maxHeld, Emit: func(line record.Line) {
		lines += map[bool]string{true: "~"}[line.Context] + string(line.Text) + map[bool]string{false: " "}[line.Partial]
	}}
	for decoder := logapi.NewDecoder(frames); ; {
		frame, err := decoder.Next()
		switch {
		case errors.Is(err, io.EOF):
			return strings.TrimSpace(lines), messages, nil
		case err != nil:
			return strings.TrimSpace(lines), messages, err
		case frame.Kind == logapi.KindLine:
			neighbours.Add(frame.Line())
		case frame.Kind == logapi.KindGap || frame.Kind == logapi.KindNote:
			messages += fmt.Sprintf("%c: %s\n", frame.Kind, frame.Body)
		}
	}
}

func (s *scene) wants(request logapi.Request, wantLines, wantMessage string) {
	s.Helper()
	lines, messages, err := s.read(request)
	if err != nil || lines != wantLines || !strings.Contains(messages, wantMessage) || wantMessage == "" && messages != "" {
		s.Errorf("got %q, %q, %v; want %q, %q", lines, messages, err, wantLines, wantMessage)
	}
}

func (s *scene) find(selection logapi.Selection, notBefore time.Time, deleted ...logapi.DeletedNode) logapi.Found {
	recorded := httptest.NewRecorder()
	answer := logapi.StartAnswer(recorded)
	answer.Stream(s.Context(), func(ctx context.Context) error {
		summary, err := s.storage.findStored(ctx, s.call(recorded), selection, notBefore, deleted, answer)
		summary.DeletedNodes = deleted
		return errors.Join(err, writeSummary(answer, summary))
	})
	found, err := logapi.ReadPods(recorded.Body)
	program.Must(s, err)
	return found
}

func TestNodeAndBucket(t *testing.T) {
	server := s3.StartOrSkip(t)
	s3.Admin.Use(t)
	t.Run("are one history", func(t *testing.T) { testOneHistory(t, server) })
	t.Run("are searched as a plain reference is", func(t *testing.T) { testSearches(t, server) })
	for name, test := range map[string]func(*scene){
		"gaps":                    testGapsAreNamed,
		"a window in a gap":       testAGapIsNamedIfTheWindowStartsInIt,
		"pruning unsent lines":    testTheNodePrunesUnsentLinesDuringTheRead,
		"lines on their way":      testAReadWaitsForTheNextPack,
		"a damaged member":        testADamagedMemberIsNamedAndSkipped,
		"a tail":                  testATailBeginsWithAWholeLine,
		"a deleted log":           testTheLogGoesDuringTheRead,
		"pruning":                 testTheNodePrunesDuringTheRead,
		"a node is down":          testANodeIsDown,
		"a bucket is down":        testTheBucketIsDown,
		"age":                     testAnAgeLimitHidesLines,
		"an earlier namespace":    testAnEarlierNamespaceIsHidden,
		"a dead node":             testADeadNodesPodIsFound,
		"word tables":             testASearchFetchesOnlyWhatCanMatch,
		"a hold at the seam":      testAHoldBesideTheNodesFilesLeavesNoGap,
		"members sent twice":      testMembersThatWereSentTwiceDoNotFillAPage,
		"a window's end in a gap": testAGapIsNamedIfTheWindowEndsInIt,
		"a gap after a hold":      testAGapAfterAHoldIsNamedIfTheWindowIsInIt,
		"a line past the window":  testALineThatBeganInTheWindowIsWhole,
		"a hold past the ttl":     testAHoldOutlastsItsNodeAndTheTTL,
		"a full pool":             testOtherReadsHaveTakenAllMembers,
		"another replica":         testAReadHasWhatAnotherReplicaListed,
		"a pack just sent":        testAListingHasEveryPackThatCameBeforeIt,
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, server.WithOwnProxy(t))
			for _, words := range []string{"a b", "c d", "e f", "g h"} {
				s.write(0, strings.Fields(words)...)
			}
			test(s)
		})
	}
}

// testOneHistory compares a joined read with that of a node which has kept everything.
func testOneHistory(t *testing.T, server *s3.Server) {
	program.Must(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(r *rapid.T) {
		s := newScene(t, server)
		count := rapid.IntRange(1, 6).Draw(r, "rotations")
		secondRun := rapid.IntRange(1, 6).Draw(r, "second run")
		for i := range count {
			var words []string
			for range rapid.IntRange(1, 4).Draw(r, "records") {
				words = append(words, fmt.Sprint(rapid.SampledFrom([]string{"x", "o", "o"}).Draw(r, "letter"), s.records+len(words)))
			}
			// A line goes on into the next rotation.
			if i+1 < count && i+1 != secondRun && len(words) > 1 && rapid.Bool().Draw(r, "split") {
				words[len(words)-1] += "+"
			}
			s.write(map[bool]int{true: 1}[i >= secondRun], words...)
		}
		firstOnNode := rapid.IntRange(0, count).Draw(r, "first on the node")
		sent := rapid.IntRange(min(firstOnNode+1, count), count).Draw(r, "sent")
		cut := rapid.IntRange(0, sent).Draw(r, "second pack")
		s.upload(0, cut, rapid.IntRange(1, 4).Draw(r, "member"))
		s.upload(rapid.IntRange(0, cut).Draw(r, "sent again"), sent, rapid.IntRange(1, 4).Draw(r, "other member"))

		var requests []logapi.Request
		var wants []string
		s.keepOnNode(0)
		for range 4 {
			lines := filter.Filter{Tail: rapid.IntRange(-6, 12).Draw(r, "tail")}
			if since := rapid.IntRange(-20, s.records).Draw(r, "since"); since > 0 {
				lines.Since = s.timeOf(since).Add(-rapid.SampledFrom([]time.Duration{0, 5 * time.Second}).Draw(r, "early"))
			}
			if until := rapid.IntRange(-20, s.records).Draw(r, "until"); until > 0 {
				lines.Until = s.timeOf(until).Add(rapid.SampledFrom([]time.Duration{5 * time.Second, 0, 10*time.Second - filter.Slack/2}).Draw(r, "past"))
			}
			if rapid.Bool().Draw(r, "grep") {
				lines.Include = []string{"x"}
			}
			if lines.Tail < 0 {
				lines.Tail, lines.Before, lines.After = -1, rapid.IntRange(0, 3).Draw(r, "before"), rapid.IntRange(0, 3).Draw(r, "after")
			}
			request := requestFor(lines)
			request.LastRun = s.rotations[count-1].attempt
			want := s.readNode(request)
			requests, wants = append(requests, request), append(wants, want)
		}
		s.keepOnNode(firstOnNode)
		if held := rapid.IntRange(-3, count-1).Draw(r, "held"); held >= 0 && held < firstOnNode && s.rotations[held].attempt == s.rotations[count-1].attempt {
			records := len(s.rotations[held].records)
			s.hold(held, rapid.IntRange(1, records).Draw(r, "held records"))
		}
		for i, request := range requests {
			if s.storage.pageSize = pageMembers; request.Tail < 0 {
				s.storage.pageSize = rapid.IntRange(6, 20).Draw(r, "page")
			}
			if lines, messages, err := s.read(request); lines != wants[i] || messages != "" || err != nil {
				r.Fatalf("%+v of %+v\ngot  %q, %q, %v\nwant %q", request.Filter, s.rotations, lines, messages, err, wants[i])
			}
		}
	})
}

func testGapsAreNamed(s *scene) {
	s.upload(1, 2, 2)
	s.keepOnNode(3)
	s.wants(everyLine, "c d g h", "I: a limit has dropped the lines of run 0 from before")
	s.wants(everyLine, "c d g h", "I: run 0 may have a gap")
	s.wants(requestFor(filter.Filter{Tail: 2}), "g h", "")
	s.hold(0, 1)
	s.wants(everyLine, "a c d g h", "I: gap in run 0")
}

func testTheNodePrunesDuringTheRead(s *scene) {
	s.upload(0, 2, 1)
	s.keepOnNode(1)
	requests := 0
	s.asked = func() error {
		if requests++; requests == 2 {
			s.upload(2, 4, 1)
			s.keepOnNode(3)
		}
		return nil
	}
	s.wants(everyLine, "a b c d e f g h", "")
}

func testAGapIsNamedIfTheWindowStartsInIt(s *scene) {
	fromGap := requestFor(filter.Filter{Tail: -1, Since: s.timeOf(3)})
	s.upload(0, 1, 2)
	s.keepOnNode(2)
	s.wants(fromGap, "e f g h", "I: run 0 may have a gap")
	s.wants(requestFor(filter.Filter{Tail: -1, Until: s.timeOf(3)}), "a b", "I: run 0 may have a gap")
	s.wants(requestFor(filter.Filter{Tail: -1, Since: s.timeOf(5)}), "f g h", "")
	s.lost = 1
	s.upload(2, 4, 2)
	s.wants(fromGap, "e f g h", "I: run 0 may have a gap")
	s.keepOnNode(3)
	s.wants(fromGap, "e f g h", "I: a limit has dropped the lines of run 0 from before")
}

func testTheNodePrunesUnsentLinesDuringTheRead(s *scene) {
	s.upload(0, 2, 1)
	s.keepOnNode(1)
	requests := 0
	s.asked = func() error {
		if requests++; requests == 2 {
			s.lost = 2
			s.upload(3, 4, 1)
			s.keepOnNode(3)
		}
		return nil
	}
	s.wants(everyLine, "a b c d g h", "I: run 0 may have a gap")
}

func testAReadWaitsForTheNextPack(s *scene) {
	s.storage.packWait = time.Hour
	s.upload(0, 1, 1)
	s.keepOnNode(3)
	s.wants(requestFor(filter.Filter{Tail: 1}), "h", "")
	requests := 0
	s.asked = func() error {
		if requests++; requests == 2 {
			s.upload(1, 4, 1)
		}
		return nil
	}
	s.wants(everyLine, "a b c d e f g h", "I: waiting for the node's next pack")
}

func testATailBeginsWithAWholeLine(s *scene) {
	s.write(0, "i", "j+")
	s.write(0, "k", "l")
	s.upload(0, 6, 1)
	s.keepOnNode(5)
	s.wants(requestFor(filter.Filter{Tail: 2}), "jk l", "")
}

func testTheLogGoesDuringTheRead(s *scene) {
	s.upload(0, 3, 1)
	s.keepOnNode(2)
	requests := 0
	s.asked = func() error {
		if requests++; requests == 2 {
			s.keepOnNode(4)
		}
		return nil
	}
	s.wants(everyLine, "a b c d e f", "G: its log left the node during the read")
}

func testADamagedMemberIsNamedAndSkipped(s *scene) {
	s.upload(0, 1, 2)
	key := s.upload(1, 2, 2).String()
	s.upload(2, 4, 2)
	s.keepOnNode(4)
	footer, err := s.client.Footer(s.Context(), key)
	program.Must(s, err)
	pack, size, err := s.client.Tail(s.Context(), key, 1<<20)
	program.Must(s, err)
	member := footer.Runs[0].Members[0]
	clear(pack[member.Offset:][:member.Size])
	program.Must(s, s.client.Put(s.Context(), key, bytes.NewReader(pack), size))
	s.wants(everyLine, "a b e f g h", "G: "+s.client.URL(key)+" is damaged")
}

func testANodeIsDown(s *scene) {
	s.upload(0, 2, 1)
	s.asked = func() error { return logapi.Errorf(http.StatusBadGateway, "it is down") }
	s.wants(everyLine, "a b c d", "G: node node: it is down")
	following := everyLine
	following.Follow = true
	if lines, _, err := s.read(following); lines != "a b c d" || !errors.Is(err, logapi.ErrCutShort) {
		s.Errorf("a follow gets %q, and is to ask again: %v", lines, err)
	}
}

func testTheBucketIsDown(s *scene) {
	s.upload(0, 4, 1)
	s.keepOnNode(2)
	s.server.Inject(s3.Down)
	s.wants(requestFor(filter.Filter{Tail: 3}), "f g h", "")
	s.wants(everyLine, "e f g h", "G: the bucket: ")
	s.server.Inject(s3.Flaky)
	s.wants(everyLine, "a b c d e f g h", "")
}

func testAnAgeLimitHidesLines(s *scene) {
	s.began = time.Now().Add(-10 * time.Hour).UTC()
	s.rotations = nil
	s.write(0, "old")
	s.began = s.began.Add(9 * time.Hour)
	s.write(0, "new")
	s.rotations = []rotation{{start: s.rotations[0].start, records: slices.Concat(s.rotations[0].records, s.rotations[1].records)}}
	s.keep.Age = 5 * time.Hour
	s.upload(0, 1, 2)
	s.keepOnNode(1)
	s.wants(everyLine, "new", "")
}

func testAnEarlierNamespaceIsHidden(s *scene) {
	s.keepOnNode(4)
	for _, s.record = range []podinfo.Pod{{}, {Created: s.began}} {
		s.upload(0, 4, 1)
		s.storage = newStorage(bucket.NewStore(s.client, 0, slog.New(slog.DiscardHandler)), s.storage.settings, 30)
		request := requestFor(filter.Filter{Tail: -1, Since: s.timeOf(6)})
		request.NotBefore = s.began
		s.wants(request, "g h", "")
		request.NotBefore = s.timeOf(1)
		if lines, _, err := s.read(request); logapi.CodeOf(err) != http.StatusNotFound {
			s.Errorf("with the record %+v: %q, %v", s.record, lines, err)
		}
		in := logapi.Selection{Namespace: "ns"}
		if own, other := s.find(in, s.began), s.find(in, s.timeOf(1)); len(own.Pods) != 1 || len(other.Pods) != 0 {
			s.Errorf("with the record %+v, its namespace finds %+v, and the next %+v", s.record, own.Pods, other.Pods)
		}
	}
}

func testAReadHasWhatAnotherReplicaListed(s *scene) {
	s.keepOnNode(len(s.rotations))
	program.Must(s, s.storage.Refresh(s.Context(), time.Now()))
	listed := everyLine
	s.upload(0, 1, 1)
	listed.Newest = s.timeOf(1)
	s.wants(listed, "a b", "")
	s.upload(1, 4, 1)
	listed.Newest = s.timeOf(7)
	s.wants(listed, "a b c d e f g h", "")
}

func testAListingHasEveryPackThatCameBeforeIt(s *scene) {
	program.Must(s, s.storage.Refresh(s.Context(), time.Now()))
	for rotation := range 2 {
		s.upload(rotation, rotation+1, 1)
		found := s.find(logapi.Selection{Namespace: "ns"}, time.Time{})
		if len(found.Pods) != 1 || !found.Pods[0].Containers[0].Runs[0].Newest.Equal(s.timeOf(2*rotation+1)) {
			s.Fatalf("after pack %d, found %+v", rotation+1, found)
		}
	}
}

func testADeadNodesPodIsFound(s *scene) {
	s.record = podinfo.Pod{Created: s.began, Labels: map[string]string{"app": "web"}, Owners: []podinfo.Owner{{Kind: "Job", Name: "nightly"}}}
	key := s.upload(0, 3, 1)
	gone := logapi.DeletedNode{Name: "node", Deleted: time.Now().Add(time.Second).UTC()}
	found := s.find(logapi.Selection{Namespace: "ns", Owner: podinfo.Owner{Kind: "job", Name: "nightly"}, Labels: "app=web"}, time.Time{}, gone)
	if len(found.Pods) != 1 || !found.Bucket || found.DeletedNodes[0].LastSent.Unix() != key.At.Unix() {
		s.Fatalf("found %+v", found)
	}
	pod := found.Pods[0]
	if run := pod.Containers[0].Runs[0]; !pod.Deleted.Equal(gone.Deleted) || !run.Unsent || !run.Newest.Equal(s.timeOf(5)) {
		s.Errorf("found %+v", pod)
	}
	for _, other := range []logapi.Selection{{Namespace: "n"}, {Labels: "app=db"}, {Node: "other"}, {Owner: podinfo.Owner{Kind: "cronjob", Name: "nightly"}}} {
		if found := s.find(other, time.Time{}); len(found.Pods) > 0 {
			s.Errorf("%s finds %+v", other, found.Pods)
		}
	}
}

func testAHoldBesideTheNodesFilesLeavesNoGap(s *scene) {
	s.write(0, "i", "j", "k+")
	s.write(0, "l", "m")
	s.upload(5, 6, 1)
	s.keepOnNode(5)
	s.hold(4, 3)
	since := func(at time.Time) logapi.Request { return requestFor(filter.Filter{Tail: -1, Since: at}) }
	s.wants(since(s.timeOf(9)), "j kl m", "")

	s.upload(0, 5, 1)
	s.storage = newStorage(bucket.NewStore(s.client, 0, slog.New(slog.DiscardHandler)), s.storage.settings, 30)
	s.wants(since(s.timeOf(9)), "j kl m", "")
	s.wants(requestFor(filter.Filter{Tail: 0, Query: "z", Until: s.timeOf(12)}), "", "")
	between := since(s.timeOf(9).Add(-5 * time.Second))
	s.wants(between, "j kl m", "")
	s.keepOnNode(6)
	between.Include = []string{"kl"}
	s.wants(between, "kl", "")
}

func testMembersThatWereSentTwiceDoNotFillAPage(s *scene) {
	s.rotations, s.records = nil, 0
	for _, words := range []string{"a b c d", "e f g h", "i j k l", "m n o p"} {
		s.write(0, strings.Fields(words)...)
	}
	s.upload(0, 4, 4)
	s.upload(0, 4, 1)
	s.keepOnNode(4)
	s.storage.pageSize = 6
	s.wants(everyLine, "a b c d e f g h i j k l m n o p", "")
}

// window asks for the lines from one record's time to another's.
func (s *scene) window(since, until int) logapi.Request {
	return requestFor(filter.Filter{Tail: -1, Since: s.timeOf(since), Until: s.timeOf(until)})
}

func testAGapIsNamedIfTheWindowEndsInIt(s *scene) {
	s.began = s.began.Add(-5 * time.Hour)
	s.rotations, s.records, s.lost = nil, 0, 1
	for _, words := range []string{"a b", "c d", "e f", "g h"} {
		s.write(0, strings.Fields(words)...)
	}
	s.ago = 4 * time.Hour // The next member is in another catalog.
	s.upload(0, 1, 1)
	s.ago = 0
	s.upload(2, 4, 1)
	program.Must(s, s.storage.Maintain(s.Context()))
	for first, notes := range map[int][2]string{
		2: {"I: run 0 may have a gap", "I: run 0 may have a gap"},
		3: {"gap in run 0", "I: a limit has dropped the lines of run 0"},
		4: {"gap in run 0", "I: a limit has dropped the lines of run 0"},
	} {
		s.keepOnNode(first)
		s.wants(s.window(0, 2), "a b", notes[0])
		s.wants(s.window(2, 3), "", notes[1])
		s.wants(s.window(0, 1), "a b", "")
		s.wants(s.window(5, 6), "f g", "")
	}
}

func testAGapAfterAHoldIsNamedIfTheWindowIsInIt(s *scene) {
	s.keepOnNode(3)
	s.hold(0, 2)
	s.wants(s.window(0, 3), "a b", "I: possible gap in run 0")
	s.wants(s.window(3, 4), "", "I: possible gap in run 0")
	s.wants(s.window(3, 7), "g h", "I: possible gap in run 0")
	s.wants(s.window(6, 7), "g h", "")
}

func testALineThatBeganInTheWindowIsWhole(s *scene) {
	s.write(0, "i", "j+", "k+")
	s.write(0, "l+", "m+", "n+", "o+")
	s.write(0, "p", "q", "r+", "s+")
	s.upload(0, 7, 1)
	for first := range 8 {
		s.keepOnNode(first)
		s.wants(s.window(8, 9), "i jklmnop", "")
		last := s.window(0, 9)
		last.Tail, last.Include = 1, []string{"[ap]"}
		s.wants(last, "jklmnop", "")
		s.wants(s.window(16, 17), "q rs", "")
	}
}
