package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
)

const (
	storageTimeout = 5 * time.Second
	// diskMaxAge is how often containerd refreshes its own figures.
	diskMaxAge = 10 * time.Second
)

// DiskMeter tells what fills a node's disk. It does nothing until it is asked, and is safe for concurrent use.
type DiskMeter struct {
	node Inventory

	mu         sync.Mutex
	last       logapi.Disk
	measuredAt time.Time
}

// NewDiskMeter needs the node's Logs, Archive and Storage.
func NewDiskMeter(node Inventory) *DiskMeter { return &DiskMeter{node: node} }

// Measure repeats a recent answer, so that many callers cost the runtime no more than one.
func (m *DiskMeter) Measure(ctx context.Context) (logapi.Disk, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.measuredAt) < diskMaxAge {
		return m.last, nil
	}
	logBytes, err := m.node.logBytes()
	if err != nil {
		return logapi.Disk{}, err
	}
	// Other callers get this answer too, so it must not depend on this one's patience.
	disk, err := m.node.disk(context.WithoutCancel(ctx), logBytes)
	if err == nil {
		m.last, m.measuredAt = disk, time.Now()
	}
	return disk, err
}

// logBytes is Totals.DiskBytes, without opening a file.
func (n Inventory) logBytes() (total int64, err error) {
	containers, failures := n.containers()
	for _, container := range containers {
		row, err := n.usage(container)
		total, failures = total+row.DiskBytes, errors.Join(failures, err)
	}
	return total, failures
}

func (n Inventory) disk(ctx context.Context, logBytes int64) (logapi.Disk, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(n.Logs.Path, &stat); err != nil {
		return logapi.Disk{}, &fs.PathError{Op: "statfs", Path: n.Logs.Path, Err: err}
	}
	block := uint64(stat.Frsize)
	disk := logapi.Disk{
		SizeBytes: int64(stat.Blocks * block), UsedBytes: int64((stat.Blocks - stat.Bfree) * block), FreeBytes: int64(stat.Bavail * block),
		LogBytes: logBytes,
	}

	ctx, cancel := context.WithTimeout(ctx, storageTimeout)
	defer cancel()
	if storage, err := n.Storage(ctx); err != nil {
		disk.Problem = clip.Message(fmt.Sprint("images and writable layers count as other, since the runtime gave no figures: ", err))
	} else {
		disk.WritableLayers = &logapi.DiskPart{Bytes: storage.WritableBytes, Filesystem: n.locate(storage.WritableDir, storage)}
		disk.Images = &logapi.DiskPart{Bytes: storage.ImageBytes, Filesystem: n.locate(storage.ImageDir, storage)}
	}
	// The runtime's figures lag, and some count a shared layer twice.
	disk.OtherBytes = max(disk.UsedBytes-logBytes-disk.WritableLayers.BytesOnDisk()-disk.Images.BytesOnDisk(), 0)
	return disk, nil
}

// locate tells whether one of the runtime's directories is on the logs' filesystem.
func (n Inventory) locate(dir string, storage cri.Storage) logapi.Filesystem {
	where := compareFilesystems(n.Logs.Path, dir)
	// The agent's pod does not mount those directories. But its root is a writable layer
	// itself, and overlayfs gives the figures of the filesystem that holds that layer.
	if where == logapi.UnknownFilesystem && dir == storage.WritableDir && isOverlay("/") {
		return compareFilesystems(n.Logs.Path, "/")
	}
	return where
}

func isOverlay(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Type == unix.OVERLAYFS_SUPER_MAGIC
}

// compareFilesystems goes by size and free space, since an overlay and a Btrfs subvolume have device numbers of their own.
func compareFilesystems(a, b string) logapi.Filesystem {
	// On a busy disk the free space can change between two calls.
	const tries = 20
	for range tries {
		var ofA, ofB unix.Statfs_t
		if unix.Statfs(a, &ofA) != nil || unix.Statfs(b, &ofB) != nil {
			return logapi.UnknownFilesystem
		}
		if ofA.Blocks == ofB.Blocks && ofA.Bfree == ofB.Bfree && ofA.Ffree == ofB.Ffree {
			return logapi.SameFilesystem
		}
	}
	return logapi.SeparateFilesystem
}
