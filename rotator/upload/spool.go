package upload

import (
	"hash/crc32"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// cacheStep is how much of a spool passes between two requests to drop its pages.
const cacheStep = 4 << 20

// spoolError means that the open batch is of no use.
type spoolError struct{ error }

// spool is a nameless file, so a crash leaves nothing behind. Reading begins at its start, wherever writing has come to.
type spool struct {
	file          *os.File
	written, read int64
	// onDisk counts the bytes of all spools on the logs' filesystem. It is nil for one in memory, or closed.
	onDisk *atomic.Int64
	// readAt is when it was last read, in Unix nanoseconds.
	readAt atomic.Int64
}

// Spooled returns the bytes of the packs that wait on the logs' filesystem. No listing shows them.
func (u *Uploader) Spooled() int64 { return u.spooled.Load() }

func (l *loop) newSpool() (*spool, error) {
	if l.open.limit <= smallestSpool {
		fd, err := unix.MemfdCreate("pack", unix.MFD_CLOEXEC)
		if err != nil {
			return nil, os.NewSyscallError("memfd_create", err)
		}
		return &spool{file: os.NewFile(uintptr(fd), "a pack in memory")}, nil
	}
	file, err := os.OpenFile(l.node.Logs.Path, unix.O_TMPFILE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	return &spool{file: file, onDisk: &l.spooled}, nil
}

func (s *spool) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	s.dropCache(s.written, n)
	s.written += int64(n)
	if s.onDisk != nil {
		s.onDisk.Add(int64(n))
	}
	return n, err
}

func (s *spool) Read(p []byte) (int, error) {
	n, err := s.ReadAt(p, s.read)
	s.read += int64(n)
	return n, err
}

func (s *spool) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.file.ReadAt(p, offset)
	s.dropCache(offset, n)
	s.readAt.Store(time.Now().UnixNano())
	return n, err
}

// dropCache keeps only the last few steps cached. Pages count toward the agent's memory limit, and reclaiming them there stalls rotation.
func (s *spool) dropCache(offset int64, n int) {
	behind := offset - 2*cacheStep
	if behind <= 0 || offset/cacheStep == (offset+int64(n))/cacheStep {
		return
	}
	if raw, err := s.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Fadvise(int(fd), 0, behind, unix.FADV_DONTNEED) })
	}
}

// close may be called twice, and on nil.
func (s *spool) close() {
	if s == nil {
		return
	}
	_ = s.file.Close() // Nothing in it is wanted any more.
	if s.onDisk != nil {
		s.onDisk.Add(-s.written)
		s.onDisk = nil
	}
}

// deflatedMembers are the members in the spools, so that the node's own files need not compress those lines again.
type deflatedMembers struct {
	mu      sync.Mutex
	members []deflatedMember
}

type deflatedMember struct {
	logdir.Deflated
	dir   string
	file  int64
	level int
	spool *spool
}

func (d *deflatedMembers) add(dir string, level int, in *spool, member bucket.Member, records []byte) {
	const worthReusing = 64 << 10 // Short members compress less well than a whole file.
	if member.Length < worthReusing {
		return
	}
	blocks := member.Blocks()
	part := logdir.Deflated{
		Offset: member.Place.Offset, Length: member.Length, Checksum: crc32.ChecksumIEEE(records),
		Blocks: io.NewSectionReader(in.file, blocks.Offset, blocks.Size),
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.members = append(d.members, deflatedMember{Deflated: part, dir: dir, file: member.Place.File, level: level, spool: in})
}

func (d *deflatedMembers) forget(closed *spool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.members = slices.DeleteFunc(d.members, func(m deflatedMember) bool { return m.spool == closed })
}

// Deflated returns the parts of a rotated file that are compressed at that level already, in order.
func (u *Uploader) Deflated(c *tracker.Container, dir *logdir.Dir, file logdir.File, level int) (parts []logdir.Deflated) {
	if !u.node.Settings.Load().HasBucket() {
		return nil
	}
	first := dir.Start(file).UnixNano()
	u.deflated.mu.Lock()
	defer u.deflated.mu.Unlock()
	for _, m := range u.deflated.members {
		if m.file == first && m.level == level && m.dir == c.Dir {
			parts = append(parts, m.Deflated)
		}
	}
	return parts
}
