package retention

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/logstore/logdir"
)

var now = time.Unix(1e9, 0)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// runOf reads files such as "P950@1h G100@4s", plain or compressed with their size and age, and names them a, b and so on.
func runOf(files string) Run {
	run := Run{
		Files: logdir.Run{Live: &logdir.File{}}, Now: now, Writer: &Writer{},
		Limits: limits.Limits{MaxSize: 1000, MaxFiles: 5}, Compression: Compression{On: true, Delay: 10 * time.Second},
	}
	for i, word := range strings.Fields(files) {
		sizeText, ageText, _ := strings.Cut(word[1:], "@")
		size, _ := strconv.ParseInt(sizeText, 10, 64)
		age, _ := time.ParseDuration(ageText)
		segment := logdir.Segment{Stem: string(rune('a' + i))}
		file := &logdir.File{Name: segment.Stem, Size: size, Inode: uint64(i + 1), Modified: now.Add(-age), Changed: now.Add(-age)}
		if word[0] == 'P' {
			segment.Plain = file
		} else {
			segment.Gzip = file
		}
		run.Files.Rotated = append(run.Files.Rotated, segment)
	}
	return run
}

func describe(p Plan, now time.Time) string {
	var steps []string
	for _, drop := range p.Drop {
		steps = append(steps, string(drop.Reason)+" "+drop.Segment.Stem)
	}
	for _, task := range p.Compress {
		steps = append(steps, "compress "+task.File.Name+map[bool]string{false: " now"}[task.WaitForReaders])
	}
	if p.Trim != nil {
		steps = append(steps, fmt.Sprintf("trim %s for %s", p.Trim.Segment.Stem, p.Trim.Reason))
	}
	if p.Join != nil {
		steps = append(steps, "join "+p.Join.Older.Stem+p.Join.Newer.Stem)
	}
	if p.Rotate {
		steps = append(steps, "rotate")
	}
	if !p.Next.IsZero() {
		steps = append(steps, "again in "+p.Next.Sub(now).String())
	}
	return strings.Join(steps, ", ")
}

func TestPlanRun(t *testing.T) {
	const quiet, loud = "P900@1h P900@90s P900@4s", "G300@40s G200@20s G100@9s P900@6s P900@3s"
	lagging := func(r *Run, live int64) {
		r.Files.Live.Size, r.Writer.Rate = live, 200
		newest := r.Files.Rotated[len(r.Files.Rotated)-1].Best()
		r.Reading = Reading{Readers: 1, Lagging: true, AwaitsRead: true, Unfinished: []uint64{newest.Inode}}
	}
	owes := func(r *Run, age time.Duration) {
		r.Reading = Reading{Readers: 1, Lagging: true, OwedFrom: now.Add(-age), OutranksTotal: true}
	}
	for _, test := range []struct {
		name, files string
		change      func(*Run)
		want        string
	}{
		{"the delay holds the newest back", quiet, func(*Run) {}, "compress a now, compress b, again in 6s"},
		{"a quiet container's count is held by dropping", quiet, func(r *Run) { r.Limits.MaxFiles = 3 }, "max_files a, compress b, again in 6s"},
		{"level 0 leaves files plain", quiet, func(r *Run) { r.Compression.On = false }, ""},
		{"age comes before count", quiet, func(r *Run) { r.Limits.MaxFiles, r.Limits.MaxAge = 2, 10*time.Minute }, "max_age a, max_files b, again in 6s"},
		{"a file in mid-rotation is left alone", quiet, func(r *Run) { r.Rotating, r.Limits.MaxAge = true, time.Second }, "max_age a, max_age b"},
		{"a live file goes at half the age", "", func(r *Run) { r.Limits.MaxAge, r.Writer.FirstWrite = time.Hour, now.Add(-30*time.Minute) }, "rotate"},
		{"or at the whole age with one rotated file", "", func(r *Run) {
			r.Limits.MaxFiles, r.Limits.MaxAge, r.Writer.FirstWrite = 2, time.Hour, now.Add(-40*time.Minute)
		}, "again in 20m0s"},
		{"a clock that stepped back drops nothing and delays nothing", quiet, func(r *Run) {
			r.Now, r.Limits.MaxAge = now.Add(-24*time.Hour), time.Minute
		}, "compress a now, compress b now, compress c now, again in 23h1m0s"},
		{"an open descriptor keeps a file plain for two minutes past the delay", "P9@4m P9@129s", func(*Run) {}, "compress a now, compress b"},
		{"an archived run goes at its TTL", quiet, func(r *Run) { r.Expires = now }, "archive_ttl a, archive_ttl b, archive_ttl c"},
		{"limits that are not known drop nothing", loud, func(r *Run) { r.Limits.MaxFiles, r.Compression.On = 0, false }, ""},

		{"a loud container's count is held by joining", loud, func(*Run) {}, "compress d now, join bc, again in 7s"},
		{"but by dropping without compression", loud, func(r *Run) { r.Compression.On = false }, "max_files a"},
		{"what the kubelet would not have goes", loud, func(r *Run) { r.Kubelet.Since = now.Add(-38 * time.Second) }, "max_files a, compress d now, join bc, again in 7s"},
		{"from the start of a joined file too", "G900@20s G100@9s P900@3s", func(r *Run) {
			r.OldestLine, r.Kubelet.Since = now.Add(-80*time.Second), now.Add(-50*time.Second)
		}, "trim a for max_files, again in 7s"},
		{"unless the total is the only bound", loud, func(r *Run) { r.Kubelet.Since, r.Limits.MaxTotalSize = now, 5000 }, "compress d now, join bc, again in 7s"},
		{"a joined file spans half the age at most", "G1@50s G1@30s G1@10s G1@1s", func(r *Run) {
			r.OldestLine, r.Limits.MaxAge = now.Add(-55*time.Second), time.Minute
		}, "join ab, again in 10s"},
		{"a damaged file is not joined", loud, func(r *Run) { r.Compression.Unusable = map[string]bool{"c": true} }, "compress d now, join ab, again in 7s"},

		{"with one rotated file, the newest is joined although it has a reader", "G100@6s P900@3s", func(r *Run) {
			r.Limits.MaxFiles, r.Files.Live.Size, r.Reading = 2, 0, Reading{Readers: 1}
		}, "compress b now"},

		{"the newest file stays plain at the kubelet's pace", "P900@5m P900@30s", func(r *Run) { r.Reading.LeftToKubelet = true }, "compress a now"},
		{"and all that the kubelet would keep stays, past the total", "G900@90s G900@40s P9000@3s", func(r *Run) {
			r.Reading.LeftToKubelet, r.Kubelet.Since, r.OldestLine = true, now.Add(-time.Minute), now.Add(-2*time.Minute)
			r.Reading.WholeFiles = true
		}, "max_total_size a"},
		{"nothing goes before the last agent's notes are read", "G3000@90s G3000@40s G9@9s G9@8s G9@7s P900@3s", func(r *Run) {
			r.Reading.Unsure, r.Compression.On = true, false
		}, ""},
		{"a reader of compressed files sees no join", loud, func(r *Run) { r.Reading.WholeFiles = true }, "compress d now, again in 7s"},
		{"and no trim", "G3000@20s G1500@3s", func(r *Run) { r.Reading.WholeFiles = true }, "max_total_size a"},
		{"owed files are joined, however quiet the container", "G9@5h G9@4h G9@3h G9@2h G9@1h", func(r *Run) { owes(r, 6*time.Hour) }, "join ab"},
		{"and outlast the kubelet's history", "G9@40s G9@30s G9@20s G9@10s", func(r *Run) {
			owes(r, 45*time.Second)
			r.Kubelet.Since, r.OldestLine = now.Add(-15*time.Second), now.Add(-45*time.Second)
		}, "join ab"},
		{"other history makes room for them", "G2000@40s G2000@20s G1900@3s", func(r *Run) { owes(r, 30*time.Second) }, "max_total_size a"},
		{"from the start of a joined file too", "G3000@20s G1900@3s", func(r *Run) {
			owes(r, 30*time.Second)
			r.OldestLine = now.Add(-time.Minute)
		}, "trim a for max_total_size"},
		{"they pass the total while the kubelet would have them", "G3000@20s G3000@3s", func(r *Run) {
			owes(r, 30*time.Second)
			r.OldestLine = now.Add(-30 * time.Second)
		}, ""},
		{"but no longer", "G2000@20s G4000@3s", func(r *Run) {
			owes(r, 30*time.Second)
			r.OldestLine, r.Kubelet.Since = now.Add(-30*time.Second), now.Add(-10*time.Second)
		}, "max_total_size a"},
		{"nor for a collector that is given up", "G2000@20s G4000@3s", func(r *Run) {
			owes(r, 30*time.Second)
			r.OldestLine, r.Reading.OutranksTotal = now.Add(-30*time.Second), false
		}, "max_total_size a"},
		{"the age limit comes before them", "G9@40s G9@3s", func(r *Run) {
			owes(r, time.Minute)
			r.Limits.MaxAge = 30 * time.Second
		}, "max_age a, again in 27s"},
		{"a catch-up file counts toward the total", "G1000@20s G2900@3s", func(r *Run) { r.Reading.CatchUpBytes = 1000 }, "max_total_size a"},
		{"the total compresses first", "G1500@20s P3000@3s", func(*Run) {}, "compress b now, again in 7s"},
		{"a file that is being compressed counts once", "P1000@3s", func(r *Run) {
			r.Limits.MaxFiles, r.Compression.On, r.Files.Rotated[0].Gzip = 2, false, &logdir.File{Size: 750}
		}, ""},
		{"a file that does not shrink still fits", "G1010@3s", func(r *Run) { r.Limits.MaxFiles = 2 }, ""},
		{"a file that the next rotation would drop goes for the count", "P1010@3s", func(r *Run) {
			r.Limits.MaxFiles, r.Compression.On, r.Files.Live.Size = 2, false, 1010
		}, "max_files a"},
		{"the total drops what compressing cannot fit", "G300@40s G1900@20s G1900@3s", func(*Run) {}, "max_total_size a"},
		{"history goes before a file that a reader needs", "G300@40s P2500@3s", func(r *Run) { lagging(r, 1950) }, "max_total_size a"},
		{"which is compressed last", "P2500@3s", func(r *Run) { lagging(r, 2350) }, "compress a now"},
		{"and dropped if that comes too late", "P2500@3s", func(r *Run) { lagging(r, 2480) }, "max_total_size a"},
		{"a file that the kubelet left far too large is compressed, not dropped", "P9000@3s", func(*Run) {}, "compress a now, again in 7s"},
		{"an exited container's large last file costs no history", "G300@40s", func(r *Run) { r.Writer, r.Files.Live.Size = nil, 9000 }, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			run := runOf(test.files)
			test.change(&run)
			if got := describe(PlanRun(run), run.Now); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestDropsAreTheOldestFilesAndLeaveTheRunWithinItsTotal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var files []string
		count := rapid.IntRange(0, 9).Draw(t, "files")
		for i := range count {
			kind := rapid.SampledFrom([]string{"P", "G"}).Draw(t, "kind")
			files = append(files, fmt.Sprintf("%s%d@%ds", kind, rapid.IntRange(1, 4000).Draw(t, "size"), 3*(count-i)))
		}
		run := runOf(strings.Join(files, " "))
		run.Files.Live.Size = rapid.Int64Range(0, 4500).Draw(t, "live")
		run.Compression.On = rapid.Bool().Draw(t, "compresses")
		if rapid.Bool().Draw(t, "lagging") {
			run.Reading = Reading{Readers: 1, Unfinished: []uint64{uint64(count)}, OwedFrom: now.Add(-10 * time.Second)}
		}

		plan := PlanRun(run)
		for i, drop := range plan.Drop {
			if drop.Segment.Stem != run.Files.Rotated[i].Stem {
				t.Fatalf("%s leaves a gap", describe(plan, now))
			}
		}
		if left := run.Files.Size() - plan.Dropped(); left > run.Limits.Total() {
			t.Fatalf("%s leaves %d bytes", describe(plan, now), left)
		}
	})
}

func TestAFullHistoryIsTrimmedInTimeAndNeverDroppedWhole(t *testing.T) {
	for _, total := range []int64{5_000, 10_000, 100_000} {
		history := total / 2
		for range 1000 {
			run := runOf(fmt.Sprintf("G%d@1h G%d@1m P950@0s", history/2, history-history/2))
			run.Limits.MaxTotalSize = total
			plan := PlanRun(run)
			if len(plan.Drop) > 0 {
				t.Fatalf("with %d of %d bytes: %s", history, total, describe(plan, now))
			}
			history += 950 / 7
			if plan.Trim != nil {
				history -= plan.Trim.Bytes
			}
		}
	}
}

func TestUnsentLinesStayPastTheCountButNotPastTheTotal(t *testing.T) {
	for _, test := range []struct {
		files  string
		unsent time.Duration
		want   string
	}{
		{"G200@5h G100@4h G100@3h G300@2h G300@1h", time.Minute, "max_files a"},
		{"G200@5h G100@4h G100@3h G300@2h G300@1h", 6 * time.Hour, "join bc"},
		{"G200@5h G4000@1h", 6 * time.Hour, "max_total_size a"},
	} {
		run := runOf(test.files)
		run.UnsentFrom = now.Add(-test.unsent)
		if got := describe(PlanRun(run), now); !strings.HasPrefix(got, test.want) {
			t.Errorf("%s, unsent for %v: %q, want %q", test.files, test.unsent, got, test.want)
		}
	}
}
