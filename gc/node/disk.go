package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
)

func (s *Surveyor) readDisk() (state State, err error) {
	if state.Links, err = s.readLinks(); err != nil {
		return State{}, fmt.Errorf("list the containers' log links: %w", err)
	}
	pods, err := s.logs.Pods()
	if err != nil {
		return State{}, fmt.Errorf("list the pods' log directories: %w", err)
	}
	s.listings.survey(func() {
		for _, pod := range pods {
			state.Logs = append(state.Logs, s.readLogs(pod, &s.listings)...)
		}
	})
	return state, nil
}

// readLogs returns the pod's directory, if it has one.
func (s *Surveyor) readLogs(pod cri.Pod, remembered *listings) []PodLogs {
	dir := logdir.PodDir(pod)
	info, err := os.Lstat(filepath.Join(s.logs.Path, dir))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil
	} else if err != nil {
		return []PodLogs{{Pod: pod, Unreadable: true}}
	}
	names, err := remembered.containers(s.logs, pod, info.ModTime())
	logs := PodLogs{Pod: pod, Modified: info.ModTime(), Unreadable: err != nil}
	for _, name := range names {
		runs, err := remembered.runs(s.logs, logdir.Container{Pod: pod, Name: name})
		logs.Unreadable = logs.Unreadable || err != nil
		logs.Runs = append(logs.Runs, runs...)
	}
	return []PodLogs{logs}
}

func (s *Surveyor) readLinks() ([]Link, error) {
	var links []Link
	var seen fs.FileInfo
	for _, dir := range s.linksDirs {
		info, err := os.Stat(dir)
		if errors.Is(err, fs.ErrNotExist) || err == nil && seen != nil && os.SameFile(seen, info) {
			continue
		}
		entries, err := os.ReadDir(dir)
		if logdir.IgnoreGone(err) != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink && strings.HasSuffix(entry.Name(), ".log") {
				links = append(links, s.readLink(filepath.Join(dir, entry.Name()))...)
			}
		}
		seen = info
	}
	return links, nil
}

// readLink returns the link, if that path is one.
func (s *Surveyor) readLink(path string) []Link {
	info, statErr := os.Lstat(path)
	target, readErr := os.Readlink(path)
	if statErr != nil || readErr != nil {
		return nil
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(path), target)
	}
	// Lstat, since cri-dockerd's live file is itself a link, to a place that the agent does not mount.
	_, err := os.Lstat(target)
	link := Link{Path: path, Modified: info.ModTime(), Dangling: errors.Is(err, fs.ErrNotExist)}
	if relative, err := s.logs.Relative(target); err == nil {
		link.Target, _ = logdir.ParseRun(relative)
	}
	return []Link{link}
}
