package catchup

import (
	"context"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/test/program"
)

// splitRun has a line split at each rotation but the last. The first two files are compressed and joined.
func splitRun(t *testing.T) (*logdir.Dir, []Range) {
	dir, err := logdir.Root{Path: t.TempDir()}.Open(".")
	program.Must(t, err)
	t.Cleanup(dir.Close)
	var whole []Range
	var compressed []logdir.File
	for i, records := range []string{
		"stdout F a,stdout P b1,stdout P b2",
		"stdout F b3,stdout F c,stderr P d1,stdout P e1",
		"stdout F e2,stderr F d2,stdout F f",
		"stdout F g",
	} {
		start := epoch.Add(time.Duration(i) * time.Hour)
		var content []byte
		for text := range strings.SplitSeq(records, ",") {
			content = fmt.Appendf(content, "%s %s\n", start.Format(time.RFC3339Nano), text)
		}
		name := fmt.Sprint("0.log.20260102-03046", i)
		program.Must(t, os.WriteFile(dir.Path(name), content, 0o640))
		if i < 2 {
			_, packed, err := dir.Compress(context.Background(), name, 1, math.MaxInt64)
			program.Must(t, err)
			compressed = append(compressed, packed)
		}
		whole = append(whole, Range{File: start, To: int64(len(content)), Modified: start})
	}
	program.Must(t, dir.Join(compressed[0], compressed[1], func() error { return nil }))
	program.Must(t, os.WriteFile(dir.Path("0.log"), nil, 0o640))
	return dir, whole
}

func TestALineThatIsSplitAtARotationIsDeliveredWhole(t *testing.T) {
	// Each inner list is the files that become owed between two feeds.
	for want, turns := range map[string][][]int{
		"a b1 b2 b3":                           {{0}},
		"b1 b2 b3 c d1 e1 e2 d2":               {{1}},
		"d1 e1 e2 d2 f":                        {{2}},
		"g":                                    {{3}},
		"a b1 b2 b3 c d1 e1 e2 d2 f g":         {{0, 1, 2, 3}},
		"a b1 b2 b3 d1 e1 e2 d2 f":             {{0, 2}},
		"d1 e1 e2 d2 f b1 b2 b3 c d1 e1 e2 d2": {{2}, {1}},
		"a b1 b2 b3 b1 b2 b3 c d1 e1 e2 d2":    {{0}, {1}},
	} {
		dir, whole := splitRun(t)
		b := New(0)
		program.Must(t, b.Start(dir, ""))
		for _, files := range turns {
			for _, file := range files {
				program.Must(t, b.Add(dir, whole[file:file+1]))
			}
			// Each feed ends within a range, and then the agent dies.
			for size := int64(-1); size < b.Written(); {
				size = b.Written()
				_, err := b.Feed(dir, size+1)
				program.Must(t, err)
				b.Close()
				b, err = Load(dir, 0)
				program.Must(t, err)
			}
		}
		content, err := os.ReadFile(dir.Path(b.File))
		program.Must(t, err)
		b.Close()
		var got []string
		for line := range strings.Lines(string(content)) {
			got = append(got, strings.Fields(line)[3])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("for the files %v, got %v, want %s", turns, got, want)
		}
	}
}
