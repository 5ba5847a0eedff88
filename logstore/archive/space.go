package archive

import (
	"errors"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

// OwnFile is a rotated file that only the archive has.
type OwnFile struct {
	logdir.Segment
	Run *Run
	// Takes is in whole blocks, so that a limit on bytes bounds the inodes too.
	// It includes the directories and the pod's record that would go with the file.
	Takes logdir.Space
}

// OwnFiles returns those of a container's runs, in order.
func (s *Store) OwnFiles(runs []Run) (files []OwnFile) {
	addToLast := func(bytes int64) {
		last := &files[len(files)-1].Takes
		last.Bytes += logdir.InBlocks(bytes)
		last.Files++
	}
	for i := range runs {
		own := runs[i].Own().Rotated
		for _, segment := range own {
			files = append(files, OwnFile{Segment: segment, Run: &runs[i]})
			addToLast(segment.Size())
		}
		if len(own) > 0 {
			addToLast(0) // The run's directory.
		}
	}
	if len(files) == 0 {
		return nil
	}
	addToLast(0) // The container's.
	addToLast(0) // The pod's.
	if record, err := s.records.Stat(podinfo.Key(runs[0].Container.Pod)); err == nil {
		addToLast(record.Size())
	}
	return files
}

// HeldBytes returns what a namespace's holds take.
func (s *Store) HeldBytes(namespace string) (bytes int64, failures error) {
	containers, failures := s.Root.Containers(func(pod cri.Pod) bool { return pod.Namespace == namespace })
	for _, container := range containers {
		runs, err := s.Runs(container)
		failures = errors.Join(failures, err)
		for _, file := range s.OwnFiles(runs) {
			if file.Run.Kind == Held {
				bytes += file.Takes.Bytes
			}
		}
	}
	return bytes, failures
}
