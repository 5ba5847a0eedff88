package main

import (
	"os"
	"path/filepath"
	"time"
)

// The defaults of Filebeat's filestream input on Linux.
const (
	filebeatScanInterval    = 10 * time.Second
	filebeatFingerprintSize = 1024
	filebeatBufferSize      = 16 << 10
	filebeatFirstBackoff    = 2 * time.Second
	filebeatLongestBackoff  = 10 * time.Second
	filebeatCheckInterval   = 5 * time.Second
	filebeatCloseInactive   = 5 * time.Minute
)

// filebeat imitates the filestream input:
//   - It finds files only by a scan, which opens each one for its first KiB and skips a smaller one.
//   - At the end of a file it waits 2 s, and twice as long each time that nothing came, up to 10 s.
//   - It keeps a file open, renamed or deleted, until nothing has come for 5 minutes.
type filebeat struct {
	config
	scan, check ticker
	// harvesters and checkpoints are kept by fingerprint.
	harvesters map[string]*harvester
}

type harvester struct {
	*openLog
	backoff            time.Duration
	lastRead, nextRead time.Time
}

func newFilebeat(c config) *filebeat {
	return &filebeat{
		config: c,
		scan:   ticker{period: filebeatScanInterval}, check: ticker{period: filebeatCheckInterval},
		harvesters: map[string]*harvester{},
	}
}

func (f *filebeat) step(now time.Time) time.Duration {
	if f.scan.due(now) {
		paths, _ := filepath.Glob(f.links)
		for _, path := range paths {
			f.add(path, now)
		}
	}
	check := f.check.due(now)
	idle := min(f.scan.next.Sub(now), f.check.next.Sub(now))
	for fingerprint, h := range f.harvesters {
		h.readIfDue(now)
		idle = min(idle, h.nextRead.Sub(now))
		if check && now.Sub(h.lastRead) > filebeatCloseInactive {
			f.checkpoints[fingerprint] = h.checkpoint()
			_ = h.Close()
			delete(f.harvesters, fingerprint)
		}
	}
	return idle
}

func (f *filebeat) add(path string, now time.Time) {
	info, err := os.Stat(path)
	if err != nil || info.Size() < filebeatFingerprintSize {
		return
	}
	fingerprint := string(peek(path, filebeatFingerprintSize))
	offset := f.checkpoints[fingerprint].Offset
	if len(fingerprint) < filebeatFingerprintSize || f.harvesters[fingerprint] != nil || info.Size() == offset {
		return
	}
	if log, err := f.open(path, offset, filebeatBufferSize, filebeatLabels(path, f.link)); err == nil {
		f.harvesters[fingerprint] = &harvester{openLog: log, backoff: filebeatFirstBackoff, lastRead: now}
	}
}

func (h *harvester) readIfDue(now time.Time) {
	if now.Before(h.nextRead) {
		return
	}
	if h.read() {
		h.lastRead, h.nextRead, h.backoff = now, now, filebeatFirstBackoff
		return
	}
	h.nextRead = now.Add(h.backoff)
	h.backoff = min(2*h.backoff, filebeatLongestBackoff)
}

func (*filebeat) sleep(idle time.Duration) { time.Sleep(idle) }

func (f *filebeat) close() checkpoints {
	for fingerprint, h := range f.harvesters {
		f.checkpoints[fingerprint] = h.checkpoint()
		_ = h.Close()
	}
	return f.checkpoints
}
