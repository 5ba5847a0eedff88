package compress

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/settings"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	// spareBytes stay free, so that a compressed file never takes the room that was proved for a reopen.
	spareBytes = 2 << 20
	// quietRate is the bytes a second below which a node can afford denser files: they then cost it 0.1% of a core more.
	quietRate = 512 << 10
	// largestDense keeps a worker from being long with one file, as one that the kubelet has left.
	largestDense = 64 << 20
)

// Compressor compresses single files, in podLogsDir or in the archive.
type Compressor struct {
	logs     logdir.Root
	index    *tracker.Index
	settings *settings.Current
	metrics  *telemetry.Metrics
}

// NewCompressor returns a Compressor for the filesystem of logs.
func NewCompressor(logs logdir.Root, index *tracker.Index, settings *settings.Current, metrics *telemetry.Metrics) *Compressor {
	return &Compressor{logs: logs, index: index, settings: settings, metrics: metrics}
}

// Compress replaces a file that nobody writes, and returns the new one. room is what the directory may grow by.
func (c *Compressor) Compress(ctx context.Context, dir *logdir.Dir, file logdir.File, room int64) (logdir.File, error) {
	if err := c.checkSpace(dir, file, file.Size/4); err != nil {
		return logdir.File{}, err
	}
	plain, compressed, err := dir.Compress(ctx, file.Name, c.levelFor(file), room)
	if err == nil {
		c.metrics.Compressed(plain.Size, compressed.Size)
	}
	return compressed, err
}

func (c *Compressor) levelFor(file logdir.File) int {
	current := c.settings.Load()
	if current.QuietCompressionLevel == 0 || file.Size > largestDense {
		return current.CompressionLevel
	}
	rate, now := 0.0, time.Now()
	for _, container := range c.index.All() {
		rate += container.State().Live.HighRate(now)
	}
	if rate >= quietRate {
		return current.CompressionLevel
	}
	return current.QuietCompressionLevel
}

// checkSpace fails if writing that much would take the disk's last blocks, which would cost the containers lines.
func (c *Compressor) checkSpace(dir *logdir.Dir, file logdir.File, bytes int64) error {
	size, free, err := c.logs.Space()
	if err == nil && free < bytes+min(spareBytes, size/16) {
		return fmt.Errorf("compress %s: %w", dir.Path(file.Name), syscall.ENOSPC)
	}
	return nil
}
