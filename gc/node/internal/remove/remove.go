// Package remove owns how each kind of thing is taken off a node, once that is decided.
package remove

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/node/internal/judge"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// Remover removes things from the runtime and the disk.
type Remover struct {
	runtime *cri.Client
	logs    logdir.Root
	archive func(containerDir string) error
}

// New returns a Remover. archive, which may be nil, is called before logs go, and its error keeps them.
func New(runtime *cri.Client, logs logdir.Root, archive func(containerDir string) error) *Remover {
	return &Remover{runtime: runtime, logs: logs, archive: archive}
}

// Remove returns the bytes of logs that it freed. It fails with fs.ErrNotExist if someone else was first.
func (r *Remover) Remove(ctx context.Context, item judge.Item) (freed int64, err error) {
	switch item.Kind {
	case judge.KindContainer:
		err = r.runtime.RemoveContainer(ctx, item.Name)
	case judge.KindSandbox:
		err = r.runtime.RemoveSandbox(ctx, item.Name)
	case judge.KindDirectory:
		freed, err = r.removeDirectory(item.Name)
	case judge.KindRun:
		freed, err = r.removeRun(item.Run)
	case judge.KindLink:
		err = os.Remove(item.Link)
	}
	if errors.Is(err, cri.ErrNotFound) {
		return 0, fs.ErrNotExist
	}
	return freed, err
}

func (r *Remover) removeDirectory(podDir string) (int64, error) {
	containers, err := r.logs.Subdirectories(podDir)
	if err != nil {
		return 0, err
	}
	var freed int64
	for _, name := range containers {
		files, err := r.archiveAndList(path.Join(podDir, name), func(logdir.Run) bool { return true })
		if err != nil {
			return 0, err
		}
		freed += unshared(files)
	}
	root, err := os.OpenRoot(r.logs.Path)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	return freed, root.RemoveAll(podDir)
}

func (r *Remover) removeRun(id logdir.RunID) (int64, error) {
	files, err := r.archiveAndList(id.Container.Dir(), func(run logdir.Run) bool { return run.Name == id.LiveName() })
	if err != nil {
		return 0, err
	}
	dir, err := r.logs.Open(id.Container.Dir())
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	for _, file := range files {
		err = errors.Join(err, logdir.IgnoreGone(dir.Remove(file.Name)))
	}
	return unshared(files), err
}

// archiveAndList archives a container's logs, and returns the files of the chosen
// runs. It fails if a process writes to one, whatever the runtime says.
func (r *Remover) archiveAndList(containerDir string, chosen func(logdir.Run) bool) ([]logdir.File, error) {
	if r.archive != nil {
		if err := r.archive(containerDir); err != nil {
			// Unwrapped, or the archive's "no such file" would pass for the logs being gone.
			return nil, fmt.Errorf("archive them first: %s", err.Error())
		}
	}
	dir, err := r.logs.Open(containerDir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	runs, err := dir.Runs()
	if err != nil {
		return nil, err
	}
	var files []logdir.File
	for _, run := range slices.DeleteFunc(runs, func(run logdir.Run) bool { return !chosen(run) }) {
		for _, file := range run.Files() {
			holders, err := dir.Holders(file.Name)
			if logdir.IgnoreGone(err) != nil {
				return nil, err
			} else if err == nil && holders == logdir.Writers {
				return nil, gc.ErrChanged
			}
			files = append(files, file)
		}
	}
	return files, nil
}

// unshared leaves out what lives on in the archive.
func unshared(files []logdir.File) (bytes int64) {
	for _, file := range files {
		if !file.Shared {
			bytes += file.Size
		}
	}
	return bytes
}
