// Package archive owns the layout of the directory where logs outlive their pod:
//
//	v1/NAMESPACE_POD_UID/CONTAINER/N/              run N, while the kubelet has it: hard links to its files
//	v1/NAMESPACE_POD_UID/CONTAINER/N-ended-TIME/   run N, which was found gone at TIME
//	v1/NAMESPACE_POD_UID/CONTAINER/N-flood-TIME/   a copy of the start of a flood in run N
//	v1/NAMESPACE_POD_UID/CONTAINER/N-held-TIME-until-TIME/   a copy of run N's lines for a hold
//
// Inside, files are named as in podLogsDir, but for the live one: no name ends in .log, or a collector that
// reads /var/log/**/*.log would ship its lines twice. The kubelet deletes logs without
// notice, so they are linked beforehand, which takes no space. Names hold all the state.
package archive

import (
	"cmp"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

const (
	version = "v1"
	// maxAgePrefix starts the name of an empty file that records the pod's own age limit, in seconds.
	maxAgePrefix = "max-age-"
	// dirMode is no wider than any source's.
	dirMode = 0o700
)

// Store is one archive directory.
type Store struct {
	// Root holds the runs. Run.Dir is below it.
	Root    logdir.Root
	records podinfo.Store

	// mu keeps a run from ending, or its directory from going, while files are linked into it.
	mu sync.Mutex
	// copying has the directories that Save is filling.
	copying map[string]bool
}

// At returns the store in dir, which need not exist.
func At(dir string) *Store {
	return &Store{Root: logdir.Root{Path: filepath.Join(dir, version)}, records: podinfo.At(dir), copying: map[string]bool{}}
}

// Run is an archived run of a container.
type Run struct {
	logdir.Run
	Label
	Container logdir.Container
	Dir       string
	// MaxAge is the pod's own limit, or zero.
	MaxAge time.Duration
}

// Own returns the files that take space of their own: a link to a file in podLogsDir takes none.
func (r Run) Own() logdir.Run {
	own := logdir.Run{Name: r.Name}
	if r.Live != nil && !r.Live.Shared {
		own.Live = r.Live
	}
	for _, segment := range r.Rotated {
		if !segment.Best().Shared || r.Kind != Open {
			own.Rotated = append(own.Rotated, segment)
		}
	}
	return own
}

// liveLink is the name of the link to a live file. To a release that expects N.log, it is the newest rotated file.
func liveLink(live string) string { return logdir.LastName(live) }

// readLinks lists a run's directory, with its rotated files oldest first.
func readLinks(dir *logdir.Dir, live string) (logdir.Run, error) {
	run, err := dir.Run(live)
	if last := len(run.Rotated) - 1; last >= 0 && run.Live == nil && run.Rotated[last].Stem == liveLink(live) {
		if plain := run.Rotated[last].Plain; plain != nil {
			run.Live, run.Rotated = plain, run.Rotated[:last]
		}
	}
	run.Rotated = dir.Order(run.Rotated)
	return run, err
}

// Runs lists a container's runs with their files in order: ended ones and copies first, oldest first.
func (s *Store) Runs(container logdir.Container) ([]Run, error) {
	names, failures := s.Root.Subdirectories(container.Dir())
	var runs []Run
	for _, name := range names {
		label, ok := parseLabel(name)
		if !ok {
			continue
		}
		run := Run{Container: container, Dir: path.Join(container.Dir(), name), Label: label}
		if err := s.fill(&run, logdir.LiveName(label.Attempt)); err != nil {
			failures = errors.Join(failures, logdir.IgnoreGone(err))
			continue
		}
		runs = append(runs, run)
	}
	never := time.Unix(1<<40, 0)
	slices.SortStableFunc(runs, func(a, b Run) int { return cmp.Or(a.At, never).Compare(cmp.Or(b.At, never)) })
	return runs, failures
}

func (s *Store) fill(run *Run, live string) error {
	dir, err := s.Root.Open(run.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if run.Run, err = readLinks(dir, live); err != nil {
		return err
	}
	names, err := dir.Names()
	for _, name := range names {
		if digits, ok := strings.CutPrefix(name, maxAgePrefix); ok {
			seconds, _ := strconv.ParseUint(digits, 10, 33)
			run.MaxAge = time.Duration(seconds) * time.Second
		}
	}
	return err
}

func openDir(container logdir.Container, live string) string {
	return path.Join(container.Dir(), strings.TrimSuffix(live, ".log"))
}

// inRoot runs a change of directories, confined to the store.
func (s *Store) inRoot(change func(*os.Root) error) error {
	if err := os.MkdirAll(s.Root.Path, dirMode); err != nil {
		return err
	}
	root, err := os.OpenRoot(s.Root.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	return change(root)
}

// EndIfGone ends a run that has no file left in source, and reports whether it did.
func (s *Store) EndIfGone(source logdir.Root, run Run, now time.Time) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	present, err := source.Runs(run.Container.Dir())
	if err != nil || slices.ContainsFunc(present, func(r logdir.Run) bool { return r.Name == run.Name }) {
		return false, err
	}
	return true, s.end(run.Dir, now)
}

func (s *Store) end(dir string, now time.Time) error {
	return s.inRoot(func(root *os.Root) error {
		return root.Rename(dir, dir+"-"+string(Ended)+"-"+now.UTC().Format(stampLayout))
	})
}

// Retire makes an ended run's live file its last rotated one.
func (s *Store) Retire(run Run) error {
	dir, err := s.Root.Open(run.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	// It has both names if the run ended in mid-rotation.
	if hasInode(run.Rotated, run.Live.Inode) {
		return dir.Remove(run.Live.Name)
	}
	staged, err := dir.NextStaged(run.Name, run.Live.Modified)
	if err != nil {
		return err
	}
	return dir.Rename(run.Live.Name, logdir.Published(staged))
}

func hasInode(segments []logdir.Segment, inode uint64) bool {
	return slices.ContainsFunc(segments, func(s logdir.Segment) bool { return s.Best().Inode == inode })
}

// RemoveIfEmpty removes the directory of an ended run that has no logs left, and its parents if they are empty.
func (s *Store) RemoveIfEmpty(run Run) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.fill(&run, run.Name); err != nil || len(run.Files()) > 0 || s.copying[run.Dir] {
		return logdir.IgnoreGone(err)
	}
	return s.inRoot(func(root *os.Root) error {
		// A directory that holds anything else refuses, and stays.
		for _, name := range []string{path.Join(run.Dir, maxAgeName(run.MaxAge)), run.Dir, run.Container.Dir(), logdir.PodDir(run.Container.Pod)} {
			_ = root.Remove(name)
		}
		return nil
	})
}

func maxAgeName(age time.Duration) string {
	return maxAgePrefix + strconv.FormatInt(int64((age+time.Second-1)/time.Second), 10)
}
