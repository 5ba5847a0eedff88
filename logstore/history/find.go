// Package history owns reading a container's logs back: finding its runs on the
// node and in the archive, and turning their files into the lines it printed.
package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// Node is where logs are.
type Node struct {
	Logs    logdir.Root
	Archive *archive.Store
}

// Query names the runs to read. Without Previous, AllRuns or Attempt, that is the newest.
type Query struct {
	Namespace, Pod string
	// UID may be a prefix. It and Container may be empty if there is no choice.
	UID, Container    string
	Previous, AllRuns bool
	Attempt           *int
	// AwaitsRestart, if set, tells that the newest run is over and another is due. Previous then means that run, as in kubectl.
	AwaitsRestart func(Run) bool
	// DefaultContainer, if set, is asked if there is a choice. It may return nothing.
	DefaultContainer func(cri.Pod) string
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

// ChoiceError means that the query fits several things, and says what there is to choose from.
type ChoiceError string

func (e ChoiceError) Error() string { return string(e) }

// Find returns the runs that the query names, oldest first. It tells note what else the user may have meant.
func (n Node) Find(query Query, note func(string)) ([]Run, error) {
	name := query.Namespace + "/" + query.Pod
	match := func(pod cri.Pod) bool {
		return pod.Namespace == query.Namespace && pod.Name == query.Pod && strings.HasPrefix(pod.UID, query.UID)
	}
	present, presentErr := n.Logs.Containers(match)
	archived, archivedErr := n.Archive.Root.Containers(match)
	all := slices.Concat(present, archived)
	if err := errors.Join(presentErr, archivedErr); err != nil && len(all) == 0 {
		return nil, err
	} else if err != nil {
		note(clip.Lines(strings.Split(err.Error(), "\n")))
	}

	uidOf := func(c logdir.Container) string { return c.Pod.UID }
	uids, current := distinct(all, uidOf), distinct(present, uidOf)
	switch {
	case len(uids) == 0 && query.UID != "":
		return nil, fmt.Errorf("no pod %s with UID %s has logs on this node or in its archive", name, query.UID)
	case len(uids) == 0:
		return nil, fmt.Errorf("no pod %s has logs in %s or in the archive; it may be on another node, and `sweepd status` lists those of this one", name, n.Logs.Path)
	case len(uids) > 1 && len(current) != 1:
		return nil, ChoiceError(fmt.Sprintf("several pods were named %s; choose one with --uid: %s", name, n.describePods(all, uids)))
	case len(uids) > 1:
		note(fmt.Sprintf("showing the current pod %s, %s; --uid chooses among: %s", name, current[0], n.describePods(all, uids)))
		all = slices.DeleteFunc(all, func(c logdir.Container) bool { return c.Pod.UID != current[0] })
	}

	container := all[0]
	names := distinct(all, func(c logdir.Container) string { return c.Name })
	if query.Container == "" && len(names) > 1 && query.DefaultContainer != nil {
		if query.Container = query.DefaultContainer(container.Pod); query.Container != "" {
			note(fmt.Sprintf("Defaulted container %q out of: %s", query.Container, clip.List(names)))
		}
	}
	switch {
	case slices.Contains(names, query.Container):
		container.Name = query.Container
	case query.Container != "":
		return nil, ChoiceError(fmt.Sprintf("pod %s has no container %s; choose one with -c: %s", name, query.Container, clip.List(names)))
	case len(names) > 1:
		return nil, ChoiceError(fmt.Sprintf("pod %s has several containers; choose one with -c: %s", name, clip.List(names)))
	}
	runs, err := n.Runs(container)
	if err != nil && len(runs) == 0 {
		return nil, err
	}
	if len(runs) == 0 {
		return nil, n.whyNoRuns(container)
	}
	return query.pick(runs, name+"/"+container.Name)
}

// whyNoRuns explains a container's directory that has no log file.
func (n Node) whyNoRuns(container logdir.Container) error {
	entries, _ := os.ReadDir(filepath.Join(n.Logs.Path, container.Dir())) // It only improves the message.
	for _, entry := range entries {
		if _, isLive := logdir.Attempt(entry.Name()); isLive && entry.Type() == fs.ModeSymlink {
			const advice = "as cri-dockerd makes them for Docker's files; sweepd follows none, so use kubectl logs"
			return fmt.Errorf("the logs of container %s are symlinks, %s", container, advice)
		}
	}
	return fmt.Errorf("container %s has no log files that sweepd can read", container)
}

func distinct[T logdir.Container | Run](items []T, key func(T) string) []string {
	var keys []string
	for _, item := range items {
		if !slices.Contains(keys, key(item)) {
			keys = append(keys, key(item))
		}
	}
	return keys
}

func (n Node) describePods(containers []logdir.Container, uids []string) string {
	described := slices.Clone(uids)
	for i, uid := range uids[:min(len(uids), clip.MaxItems)] {
		container := containers[slices.IndexFunc(containers, func(c logdir.Container) bool { return c.Pod.UID == uid })]
		if runs, _ := n.Archive.Runs(container); len(runs) > 0 && runs[len(runs)-1].Kind == archive.Ended {
			described[i] += " (gone since " + runs[len(runs)-1].At.Format("2006-01-02T15:04:05Z") + ")"
		}
	}
	return clip.List(described)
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
	if len(distinct(runs, Run.number)) == len(runs) {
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

func (r Run) number() string { return strconv.Itoa(r.Attempt) }

func (q Query) pick(runs []Run, name string) ([]Run, error) {
	switch last := len(runs) - 1; {
	case q.AllRuns:
		return runs, nil
	case q.Attempt != nil:
		numbers := clip.List(distinct(runs, Run.number))
		if runs = slices.DeleteFunc(runs, func(r Run) bool { return r.Attempt != *q.Attempt }); len(runs) == 0 {
			return nil, ChoiceError(fmt.Sprintf("container %s has no logs of run %d; choose one with --run: %s", name, *q.Attempt, numbers))
		}
		return runs, nil
	case q.Previous && q.AwaitsRestart != nil && q.AwaitsRestart(runs[last]):
		return runs[last:], nil
	case q.Previous && last == 0:
		return nil, fmt.Errorf("container %s has no logs of a previous run", name)
	case q.Previous:
		return runs[last-1 : last], nil
	default:
		return runs[last:], nil
	}
}
