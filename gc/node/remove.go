package node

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
	"github.com/sweepd/sweepd/logstore/logdir"
)

// remove returns the bytes of logs that it freed. It fails with fs.ErrNotExist if someone else was first.
func (c *Collector) remove(ctx context.Context, item Item) (freed int64, err error) {
	switch item.Kind {
	case kindContainer:
		err = c.runtime.RemoveContainer(ctx, item.Name)
	case kindSandbox:
		err = c.runtime.RemoveSandbox(ctx, item.Name)
	case kindDirectory:
		freed, err = c.removeDirectory(item.Name)
	case kindRun:
		freed, err = c.removeRun(item.Run)
	case kindLink:
		err = os.Remove(item.Link)
	}
	if errors.Is(err, cri.ErrNotFound) {
		return 0, fs.ErrNotExist
	}
	return freed, err
}

func (c *Collector) removeDirectory(podDir string) (int64, error) {
	containers, err := c.logs.Subdirectories(podDir)
	if err != nil {
		return 0, err
	}
	var freed int64
	for _, name := range containers {
		files, err := c.archiveAndList(path.Join(podDir, name), func(logdir.Run) bool { return true })
		if err != nil {
			return 0, err
		}
		freed += unshared(files)
	}
	root, err := os.OpenRoot(c.logs.Path)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	return freed, root.RemoveAll(podDir)
}

func (c *Collector) removeRun(id logdir.RunID) (int64, error) {
	files, err := c.archiveAndList(id.Container.Dir(), func(run logdir.Run) bool { return run.Name == id.LiveName() })
	if err != nil {
		return 0, err
	}
	dir, err := c.logs.Open(id.Container.Dir())
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	var removed []logdir.File
	for _, file := range files {
		removeErr := dir.Remove(file.Name)
		if removeErr == nil {
			removed = append(removed, file)
		}
		err = errors.Join(err, logdir.IgnoreGone(removeErr))
	}
	if err == nil && len(removed) == 0 {
		return 0, fs.ErrNotExist
	}
	return unshared(removed), err
}

// archiveAndList archives a container's logs, and returns the files of the chosen
// runs. It fails if a process writes to one, whatever the runtime says.
func (c *Collector) archiveAndList(containerDir string, chosen func(logdir.Run) bool) ([]logdir.File, error) {
	if err := c.options.Archive(containerDir); err != nil {
		// Unwrapped, or the archive's "no such file" would pass for the logs being gone.
		return nil, fmt.Errorf("archive them first: %s", err.Error())
	}
	dir, err := c.logs.Open(containerDir)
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
			// Removing a file that a reader has open frees nothing yet.
			file.Shared = file.Shared || holders == logdir.Readers
			files = append(files, file)
		}
	}
	return files, nil
}

// unshared leaves out what lives on, in the archive or for a reader.
func unshared(files []logdir.File) (bytes int64) {
	for _, file := range files {
		if !file.Shared {
			bytes += file.Size
		}
	}
	return bytes
}
