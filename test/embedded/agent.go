package embedded

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sweepd/sweepd/test/program"
)

// Settings returns the lines of an agent's configuration that confine it to this runtime and its logs.
func (r *Runtime) Settings() string {
	return fmt.Sprintf("containerRuntimeEndpoint: %s\npodLogsDir: %s\n", r.Socket, r.PodLogs)
}

// Link makes the kubelet's link to the live file, in the folder `containers` beside PodLogs, and returns its path.
func (c *Container) Link() string {
	t, labels := c.runtime.t, c.config.GetLabels()
	t.Helper()
	name := fmt.Sprintf("%s_%s_%s-%s.log",
		labels["io.kubernetes.pod.name"], labels["io.kubernetes.pod.namespace"], c.config.GetMetadata().GetName(), c.ID)
	link := filepath.Join(filepath.Dir(c.runtime.PodLogs), "containers", name)
	program.Must(t, os.MkdirAll(filepath.Dir(link), 0o755))
	program.Must(t, os.Symlink(c.Path, link))
	return link
}

// AwaitEmpty waits until the container has a fresh live file.
func (c *Container) AwaitEmpty(t program.T) {
	t.Helper()
	program.Eventually(t, 30*time.Second, func() error {
		info, err := os.Stat(c.Path)
		if err == nil && info.Size() > 0 {
			err = fmt.Errorf("%s has %d bytes", c.Path, info.Size())
		}
		if err == nil && !c.writesTo(info) {
			err = fmt.Errorf("%s is empty, but not reopened", c.Path)
		}
		return err
	})
}

// writesTo is true for conmon, which makes its own file.
func (c *Container) writesTo(file os.FileInfo) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file == nil || !c.running() {
		return true
	}
	open, err := c.file.Stat()
	return err == nil && os.SameFile(open, file)
}

// Fill has an agent with that limit rotate the log so many times, and returns the number of the last line.
func (c *Container) Fill(t program.T, limit, rotations int) (last int) {
	t.Helper()
	for range rotations {
		last = c.Print(limit)
		c.AwaitEmpty(t)
	}
	return last
}
