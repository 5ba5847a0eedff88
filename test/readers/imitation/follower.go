package main

import (
	"os"
	"path/filepath"
	"slices"
	"time"
)

const followerBufferSize = 32 << 10

// follower imitates the collectors that follow a path, as `tail -F` does. They keep checkpoints by path.
type follower struct {
	config
	// find returns the paths to follow. It is called at each scan.
	find   func() []string
	labels func(path string) string
	// resume opens a path that has a checkpoint.
	resume func(path string, saved checkpoint) (*openLog, error)
	// At each poll it reads its files to their end, and then looks whether their paths have new ones.
	scan, poll ticker
	// linger is how long it goes on reading a file that has left its path.
	linger time.Duration
	// awaitsBytes keeps it on the old file while the new one is empty.
	awaitsBytes bool

	files   []*followedFile
	reading bool
}

type followedFile struct {
	*openLog
	path string
	// closeAt is zero while the file is at its path.
	closeAt time.Time
}

func matching(glob string) func() []string {
	return func() []string {
		paths, _ := filepath.Glob(glob)
		return paths
	}
}

// newPromtail imitates Promtail and Alloy's loki.source.file.
func newPromtail(c config) *follower {
	f := &follower{
		config: c, find: matching(c.glob()), labels: directoryLabels,
		scan: ticker{period: 10 * time.Second}, poll: ticker{period: 250 * time.Millisecond},
	}
	f.resume = f.resumeByOffset
	return f
}

// newFluentd imitates in_tail, with a pos_file.
func newFluentd(c config) *follower {
	f := &follower{
		config: c, find: matching(c.links), labels: fluentdLabels, linger: 5 * time.Second,
		scan: ticker{period: time.Minute}, poll: ticker{period: time.Second},
	}
	f.resume = f.resumeByInode
	return f
}

// newDatadog imitates the Agent's file launcher, which skips a file whose link names another container.
func newDatadog(c config) *follower {
	f := &follower{
		config: c, labels: directoryLabels, linger: time.Minute,
		scan: ticker{period: time.Second}, poll: ticker{period: time.Second},
	}
	f.resume = f.resumeByOffset
	f.find = func() []string {
		return slices.DeleteFunc(matching(c.glob())(), func(path string) bool {
			return slices.ContainsFunc(matching(c.links)(), func(link string) bool {
				target, _ := os.Readlink(link)
				return target == path && filebeatLabels(link, c.link) == ""
			})
		})
	}
	return f
}

// newVLAgent imitates VictoriaLogs' agent, which builds the link's name from the pod's status and opens no other.
func newVLAgent(c config) *follower {
	f := &follower{
		config: c, find: func() []string { return []string{c.link} }, labels: fluentdLabels, awaitsBytes: true,
		scan: ticker{period: time.Second}, poll: ticker{period: 100 * time.Millisecond},
	}
	f.resume = f.resumeWhereverItIs
	return f
}

func (f *follower) openAt(path string, offset int64) (*openLog, error) {
	return f.open(path, offset, followerBufferSize, f.labels(path))
}

// resumeByOffset takes whatever is at the path for the old file, unless it is too short.
func (f *follower) resumeByOffset(path string, saved checkpoint) (*openLog, error) {
	if info, err := os.Stat(path); err == nil && info.Size() >= saved.Offset {
		return f.openAt(path, saved.Offset)
	}
	return f.openAt(path, 0)
}

func (f *follower) resumeByInode(path string, saved checkpoint) (*openLog, error) {
	if info, err := os.Stat(path); err == nil && inodeOf(info) == saved.Inode && info.Size() >= saved.Offset {
		return f.openAt(path, saved.Offset)
	}
	return f.openAt(path, 0)
}

// resumeWhereverItIs seeks the old file among the plain rotated ones too.
func (f *follower) resumeWhereverItIs(path string, saved checkpoint) (*openLog, error) {
	for _, candidate := range matching(f.live + "*")() {
		info, err := os.Stat(candidate)
		if err == nil && inodeOf(info) == saved.Inode && string(peek(candidate, headSize)) == saved.Head {
			return f.open(candidate, saved.Offset, followerBufferSize, f.labels(path))
		}
	}
	return f.openAt(path, 0)
}

func (f *follower) step(now time.Time) time.Duration {
	if f.scan.due(now) {
		for _, path := range f.find() {
			f.add(path)
		}
	}
	if f.poll.due(now) || f.reading {
		f.reading = false
		for _, file := range slices.Clone(f.files) {
			if file.read() {
				f.reading = true
			} else {
				f.atEnd(file, now)
			}
		}
	}
	if f.reading {
		return 0
	}
	return min(f.scan.next.Sub(now), f.poll.next.Sub(now))
}

func (f *follower) add(path string) {
	if slices.ContainsFunc(f.files, func(file *followedFile) bool { return file.path == path && file.closeAt.IsZero() }) {
		return
	}
	var log *openLog
	var err error
	if saved, found := f.checkpoints[path]; found {
		log, err = f.resume(path, saved)
	} else {
		log, err = f.openAt(path, 0)
	}
	if err == nil {
		delete(f.checkpoints, path)
		f.files, f.reading = append(f.files, &followedFile{openLog: log, path: path}), true
	}
}

// atEnd moves on from a file that has left its path. A path that is absent is being rotated, unless the file was deleted.
func (f *follower) atEnd(file *followedFile, now time.Time) {
	if file.closeAt.IsZero() {
		info, err := os.Stat(file.path)
		replaced := err == nil && inodeOf(info) != file.inode && (info.Size() > 0 || !f.awaitsBytes)
		if replaced || err != nil && file.deleted() {
			file.closeAt = now.Add(f.linger)
			f.add(file.path)
			f.reading = true // One more read, for what came before the rename.
		}
		return
	}
	if !now.Before(file.closeAt) {
		_ = file.Close()
		f.files = slices.DeleteFunc(f.files, func(other *followedFile) bool { return other == file })
	}
}

func (*follower) sleep(idle time.Duration) { time.Sleep(idle) }

func (f *follower) close() checkpoints {
	for _, file := range f.files {
		if file.closeAt.IsZero() {
			f.checkpoints[file.path] = file.checkpoint()
		}
		_ = file.Close()
	}
	return f.checkpoints
}
