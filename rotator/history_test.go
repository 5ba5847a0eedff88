package rotator

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sweepd/sweepd/rotator/tracker"
	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

// fillAndCompress is fill for a writer that compression keeps up with.
func (f *fixture) fillAndCompress(c *embedded.Container, rotations int) (last int) {
	f.Helper()
	for range rotations {
		compressed := f.metric("sweepd_compressed_files_total")
		last = f.fill(c, 1)
		f.awaitMetric(compressed+1, "sweepd_compressed_files_total")
	}
	return last
}

func TestALoudContainerKeepsMoreFilesWorthThanItsCount(t *testing.T) {
	eachFlavour(t, func(f *fixture) {
		f.options.MaxFiles, f.options.CompressionLevel = 5, 2
		c := f.pod("loud")
		f.start()
		f.fillAndCompress(c, 12)
		f.awaitShape(c, "L G G G")
		f.whole(c)
		f.awaitMetric(0.001, "sweepd_container_log_history_seconds")
	})
}

func TestTheTotalKeepsFourTimesItsBytesOfLinesAndNoMoreOnDisk(t *testing.T) {
	const total = 5 * testLimit
	f := parallel(t)
	f.options.MaxFiles, f.options.MaxTotalSize, f.options.CompressionLevel = 5, total, 2
	c := f.pod("loud")
	f.start()
	last := f.fillAndCompress(c, 60)
	f.awaitMetric(1, "sweepd_dropped_bytes_total", `reason="max_total_size"`)
	f.await(func() error {
		disk, err := lines.Read(c.Path)
		var kept int64
		for _, file := range disk.Files {
			kept += file.Size
		}
		if onDisk := lines.UsageOf(filepath.Dir(c.Path)).Total; disk.Last != last || kept < 4*total || onDisk > total || len(disk.Files) > 5 {
			return fmt.Errorf("%d files of %d bytes hold %d bytes of lines up to line %d of %d", len(disk.Files), onDisk, kept, disk.Last, last)
		}
		return errors.Join(err, disk.Fault)
	})
}

func TestNothingIsAppendedToADamagedFile(t *testing.T) {
	f := parallel(t)
	f.options.MaxFiles, f.options.MaxTotalSize, f.options.CompressionLevel = 3, 1<<30, 2
	c := f.pod("loud")
	c.Print(1000)
	damaged := f.rotateByHand(c, "20200101-000000_000")
	program.Must(t, errors.Join(gzipInPlace(damaged), os.Truncate(damaged+".gz", 200)))
	f.start()
	f.fillAndCompress(c, 3)
	f.awaitShape(c, "L G G")
	if info, err := os.Stat(damaged + ".gz"); err != nil || info.Size() != 200 {
		t.Errorf("the damaged file was changed: %v", err)
	}
}

func TestWhileCompressionFailsTheCountIsHeldByDropping(t *testing.T) {
	f := parallel(t)
	f.options.MaxFiles, f.options.CompressionLevel = 3, 2
	f.before = func(step string) error {
		if step == "write" {
			return syscall.EIO
		}
		return nil
	}
	c := f.pod("loud")
	f.start()
	for range 4 {
		c.Print(100)
		f.rotateByHand(c, fmt.Sprintf("20200101-%06d_000", c.Print(0)))
	}
	f.awaitShape(c, "L P P")
}

func TestAQuietNodeGetsDenserFiles(t *testing.T) {
	t.Parallel()
	sizeAt := func(quietLevel int, neighbour int) float64 {
		f := newFixture(t, embedded.Containerd)
		f.options.MaxSize, f.options.CompressionLevel, f.options.QuietCompressionLevel = 1<<30, 1, quietLevel
		c, other := f.pod("web"), f.pod("other")
		f.start()
		f.awaitState(other, "tracked", func(s tracker.State) bool { return s.Live.Inode != 0 })
		other.Print(neighbour)
		f.awaitMetric(float64(neighbour), "sweepd_container_log_written_bytes_total")
		c.Print(40 << 10)
		f.rotateByHand(c, "20200101-000000")
		f.awaitMetric(1, "sweepd_compressed_files_total")
		return f.metric("sweepd_compression_output_bytes_total")
	}
	quick, quiet, busy := sizeAt(0, 0), sizeAt(9, 0), sizeAt(9, 30<<20)
	if quiet > 0.95*quick || busy < 0.95*quick {
		t.Errorf("a file has %g bytes at the quick level, %g on a quiet node, and %g on a busy one", quick, quiet, busy)
	}
}
