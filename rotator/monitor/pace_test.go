package monitor

import (
	"flag"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/reopen"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const limit = 10 << 20

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// fill returns a file's size when it is found due, and the rate at that moment.
func fill(rates []float64, reopens reopen.Recent) (size int64, rate float64) {
	var gauge tracker.Gauge
	var now time.Time
	for check := 0; ; check++ {
		p := pace{limit: limit, rate: gauge.Burst, reopens: reopens}
		if size >= p.rotateAt() {
			return size, rate
		}
		wait := p.checkIn(size)
		rate = rates[check%len(rates)]
		now, size = now.Add(wait), size+int64(rate*wait.Seconds())
		gauge.Observe(logdir.File{Inode: 1, Size: size}, now)
	}
}

func always(took time.Duration) reopen.Recent { return reopen.Recent{Slowest: took, Mean: took} }

func TestNoChangeOfRateCarriesAFilePastItsLimit(t *testing.T) {
	const fastest, took = 60 << 20, 2 * time.Millisecond
	rapid.Check(t, func(t *rapid.T) {
		size, rate := fill(rapid.SliceOfN(rapid.Float64Range(1000, fastest), 1, 20).Draw(t, "rates"), always(took))
		if final := size + int64(rate*took.Seconds()); final > limit {
			t.Fatalf("the file reached %d bytes", final)
		}
	})
}

func TestTheMarginCoversReopensAsSlowAsTheRecentOnes(t *testing.T) {
	for _, took := range []time.Duration{16 * time.Millisecond, 256 * time.Millisecond, time.Second} {
		size, rate := fill([]float64{6 << 20}, always(took))
		if final := size + int64(rate*took.Seconds()); final > limit || final < limit*3/4 {
			t.Errorf("with reopens of %s, the file reached %.2f of its limit", took, float64(final)/limit)
		}
	}
}

func TestTheMarginCoversARareStallOfASaturatedNode(t *testing.T) {
	const stall = 400 * time.Millisecond
	size, rate := fill([]float64{6 << 20}, reopen.Recent{Slowest: 80 * time.Millisecond, Mean: 20 * time.Millisecond})
	if final := size + int64(rate*stall.Seconds()); final > limit {
		t.Errorf("the file reached %.2f of its limit", float64(final)/limit)
	}
}

func TestOneSlowReopenLeavesAQuietNodesFilesFull(t *testing.T) {
	size, _ := fill([]float64{6 << 20}, reopen.Recent{Slowest: 100 * time.Millisecond, Mean: 2 * time.Millisecond})
	if share := float64(size) / limit; share < 0.85 {
		t.Errorf("the file was rotated at %.2f of its limit", share)
	}
}
