package doctor

import (
	"context"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/internal/pause"
	"github.com/sweepd/sweepd/logstore/logdir"
)

const (
	readSampleTime = time.Second
	// stalledAfter is longer than the five minutes for which Filebeat keeps a finished file open.
	stalledAfter = 6 * time.Minute
)

func checkReaders(ctx context.Context, logs logdir.Root, containers []logdir.Container, running []string, now time.Time) []Finding {
	var findings []Finding
	// The check of inotify tells of a failure.
	if read, err := countRead(ctx, logs, running); err == nil {
		findings = append(findings, ok(fmt.Sprintf("%d of %d live files were read within %s", read, len(running), readSampleTime)))
	}
	var stalled []string
	for _, container := range containers {
		stalled = append(stalled, heldByReaders(logs, container, now.Add(-stalledAfter))...)
	}
	if len(stalled) > 0 {
		findings = append(findings, warning("A reader has stalled or is far behind. It still has these open, long after their rotation: "+clip.List(stalled),
			"Find it with `fuser FILE` on the node, and mend or restart it. Dropping a file frees no space while it is open"))
	}
	return orOK(findings, "No reader holds an old file open")
}

// countRead counts the files that any process reads during the sample.
func countRead(ctx context.Context, logs logdir.Root, files []string) (int, error) {
	inotify, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(inotify)
	for _, file := range files {
		_, err := unix.InotifyAddWatch(inotify, filepath.Join(logs.Path, file), unix.IN_ACCESS|unix.IN_ONESHOT)
		if logdir.IgnoreGone(err) != nil {
			return 0, err
		}
	}
	if len(files) > 0 {
		pause.For(ctx, readSampleTime)
	}
	queued, err := unix.IoctlGetInt(inotify, unix.TIOCINQ) // FIONREAD, in bytes.
	if err != nil || queued == 0 {
		return 0, err
	}
	buffer := make([]byte, queued)
	if _, err := unix.Read(inotify, buffer); err != nil {
		return 0, err
	}
	return countAccesses(buffer), nil
}

// countAccesses reads events of watches on files, which carry no name.
func countAccesses(buffer []byte) (count int) {
	for event := range slices.Chunk(buffer, unix.SizeofInotifyEvent) {
		if mask := binary.NativeEndian.Uint32(event[4:]); mask&unix.IN_ACCESS != 0 {
			count++
		}
	}
	return count
}

// heldByReaders returns the plain files that were rotated before that time, and that a reader has open.
func heldByReaders(logs logdir.Root, container logdir.Container, before time.Time) (held []string) {
	dir, err := logs.Open(container.Dir())
	if err != nil {
		return nil // The check of permissions tells of a failure.
	}
	defer dir.Close()
	runs, _ := dir.Runs()
	for _, run := range runs {
		for _, segment := range run.Rotated {
			if segment.Plain == nil || segment.Plain.Changed.After(before) {
				continue
			}
			if holders, err := dir.Holders(segment.Plain.Name); err == nil && holders == logdir.Readers {
				held = append(held, dir.Path(segment.Plain.Name))
			}
		}
	}
	return held
}
