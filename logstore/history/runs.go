package history

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// ErrSymlinks means that a container's directory has links in place of logs.
var ErrSymlinks = errors.New("the logs are symlinks, as cri-dockerd makes them for Docker's files; sweepd follows none, so use kubectl logs")

// Node is where logs are.
type Node struct {
	Logs    logdir.Root
	Archive *archive.Store
}

// Run is one run of a container: its directory, and the copies that the archive has of its lines.
type Run struct {
	logdir.RunID
	Archived bool

	node Node
	root logdir.Root
	// dir is empty if only copies are left.
	dir    string
	copies []archive.Run
	// isCopy is true for one of those, whose files never move.
	isCopy bool
	// ended is when the archive found it removed from the node, if it has.
	ended time.Time
}

func (n Node) hasSymlinks(container logdir.Container) bool {
	entries, _ := os.ReadDir(filepath.Join(n.Logs.Path, container.Dir())) // Runs reports the error.
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		_, isLive := logdir.Attempt(entry.Name())
		return isLive && entry.Type() == fs.ModeSymlink
	})
}

// Runs lists a container's runs on the node and in the archive, oldest first. With an error come those that could be read.
func (n Node) Runs(container logdir.Container) ([]Run, error) {
	present, presentErr := n.Logs.Runs(container.Dir())
	archived, archivedErr := n.Archive.Runs(container)
	var runs []Run
	add := func(live string, root logdir.Root, dir string, ended time.Time) {
		attempt, _ := logdir.Attempt(live)
		id := logdir.RunID{Container: container, Attempt: attempt}
		runs = append(runs, Run{RunID: id, Archived: root.Path != n.Logs.Path, node: n, root: root, dir: dir, ended: ended})
	}
	for _, run := range archived {
		linked := run.Kind == archive.Open && slices.ContainsFunc(present, func(p logdir.Run) bool { return p.Name == run.Name })
		if !linked && !run.Kind.IsCopy() && len(run.Files()) > 0 {
			add(run.Name, n.Archive.Root, run.Dir, run.At)
		}
	}
	for _, run := range present {
		add(run.Name, n.Logs, container.Dir(), time.Time{})
	}
	for _, run := range archived {
		if run.Kind.IsCopy() && len(run.Rotated) > 0 {
			runs = n.addCopy(runs, run)
		}
	}
	// Runs that end together do so in no order. Only a pod made again under the same UID repeats a number.
	numbers := map[int]bool{}
	for _, run := range runs {
		numbers[run.Attempt] = true
	}
	if len(numbers) == len(runs) {
		slices.SortFunc(runs, func(a, b Run) int { return a.Attempt - b.Attempt })
	}
	return runs, errors.Join(presentErr, archivedErr)
}

// open opens the run's directory. If its pod was deleted since it was listed, that is now in the archive, or has a new name there.
func (r Run) open() (Run, *logdir.Dir, error) {
	dir, err := r.root.Open(r.dir)
	if !errors.Is(err, fs.ErrNotExist) || r.isCopy {
		return r, dir, err
	}
	runs, _ := r.node.Runs(r.Container) // Without them, the first error stands.
	for _, moved := range slices.Backward(runs) {
		if moved.Attempt == r.Attempt && moved.dir != "" {
			dir, err := moved.root.Open(moved.dir)
			return moved, dir, err
		}
	}
	return r, nil, err
}
