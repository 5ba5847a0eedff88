package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The defaults of Vector's kubernetes_logs source.
const (
	vectorScanInterval   = time.Minute
	vectorBufferSize     = 8 << 10
	vectorLongestBackoff = 2048 * time.Millisecond
	// vectorQuietInterval is how seldom it reads a file that has given nothing for that long.
	vectorQuietInterval = 10 * time.Second
)

// vector imitates the kubernetes_logs source:
//   - It finds files only by a scan, which takes in plain rotated files, and opens each one for its first line.
//   - It polls its files, the oldest first, and waits twice as long each time that none gave anything, up to 2 s.
//   - It closes a file at its end, once a scan has not found it.
//   - It keeps checkpoints by first line.
type vector struct {
	config
	nextScan, nextRead time.Time
	backoff            time.Duration
	files              []*vectorFile
}

type vectorFile struct {
	*openLog
	firstLine, path       string
	found                 bool
	lastRead, lastAttempt time.Time
}

func newVector(c config) *vector {
	return &vector{config: c, backoff: time.Millisecond}
}

func (v *vector) step(now time.Time) time.Duration {
	if now.Before(v.nextRead) {
		return v.nextRead.Sub(now)
	}
	if !now.Before(v.nextScan) {
		v.nextScan = now.Add(vectorScanInterval)
		v.scan(now)
	}
	if v.readOldest(now) {
		v.backoff = time.Millisecond
		return 0
	}
	v.backoff = min(2*v.backoff, vectorLongestBackoff)
	v.nextRead = now.Add(v.backoff)
	return v.backoff
}

func (v *vector) scan(now time.Time) {
	for _, file := range v.files {
		file.found = false
	}
	paths, _ := filepath.Glob(v.glob() + "*")
	for _, path := range paths {
		if !strings.HasSuffix(path, ".gz") && !strings.HasSuffix(path, ".tmp") {
			v.add(path, now)
		}
	}
}

func (v *vector) add(path string, now time.Time) {
	firstLine, _, whole := bytes.Cut(peek(path, vectorBufferSize), []byte("\n"))
	if !whole {
		return
	}
	i := slices.IndexFunc(v.files, func(file *vectorFile) bool { return file.firstLine == string(firstLine) })
	if i < 0 {
		offset := v.checkpoints[string(firstLine)].Offset
		if log, err := v.open(path, offset, vectorBufferSize, directoryLabels(path)); err == nil {
			file := &vectorFile{openLog: log, firstLine: string(firstLine), path: path, found: true, lastRead: now}
			v.files = append(v.files, file)
		}
		return
	}
	file := v.files[i]
	file.found = true
	if file.path != path {
		// It opens a renamed file once more, to see that the inode is the same.
		if again, err := os.Open(path); err == nil {
			_ = again.Close()
		}
		file.path = path
	}
}

// readOldest reads from the oldest file that has something, and reports whether there was one.
func (v *vector) readOldest(now time.Time) bool {
	for _, file := range slices.Clone(v.files) {
		if now.Sub(file.lastRead) >= vectorQuietInterval && now.Sub(file.lastAttempt) <= vectorQuietInterval {
			continue
		}
		file.lastAttempt = now
		if file.read() {
			file.lastRead = now
			return true
		}
		if !file.found {
			v.checkpoints[file.firstLine] = file.checkpoint()
			_ = file.Close()
			v.files = slices.DeleteFunc(v.files, func(other *vectorFile) bool { return other == file })
		}
	}
	return false
}

func (*vector) sleep(idle time.Duration) { time.Sleep(idle) }

func (v *vector) close() checkpoints {
	for _, file := range v.files {
		v.checkpoints[file.firstLine] = file.checkpoint()
		_ = file.Close()
	}
	return v.checkpoints
}
