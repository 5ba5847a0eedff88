package tracker

import (
	"context"
	"errors"
	"path"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// candidate is a listed container whose log path is not known yet.
type candidate struct {
	cri.Container
	annotations map[string]string
}

// adopt asks for a listed container's log path, and adds it to the index.
func (t *Tracker) adopt(ctx context.Context, id string) error {
	t.mu.Lock()
	item, isPending := t.pending[id]
	t.mu.Unlock()
	if !isPending {
		return nil
	}
	status, err := t.status(ctx, id)
	if err != nil && !errors.Is(err, cri.ErrNotFound) {
		return err
	}
	var c *Container
	if err == nil {
		c = t.describe(item, status)
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if _, isPending = t.pending[id]; !isPending {
		return nil
	}
	delete(t.pending, id)
	if c == nil || !t.takeOverFile(c) {
		t.skipped[id] = err == nil
		return nil
	}
	if pod, known := t.pods[c.Owner.Pod]; known {
		c.pod = &pod
	}
	t.setPolicy(c)
	t.markSuperseded(c)
	t.node.Index.add(c)
	t.shareStorage(c.Dir)
	t.node.changed(c)
	return nil
}

// markSuperseded marks the older of a new run and each known one of its container.
func (t *Tracker) markSuperseded(c *Container) {
	for _, other := range t.node.Index.In(c.Dir) {
		if other.CreatedAt.After(c.CreatedAt) {
			c.setSuperseded()
		} else {
			other.setSuperseded()
		}
	}
}

// describe returns nil if the container has no log below podLogsDir.
func (t *Tracker) describe(item candidate, status cri.Status) *Container {
	c := &Container{
		ID: item.ID, Owner: logdir.RunOf(item.Container).Container, CreatedAt: item.CreatedAt, annotations: item.annotations,
	}
	file, err := t.node.Logs.Relative(status.LogPath)
	if err != nil {
		if status.LogPath != "" {
			t.node.Report.Log.Warn("leaving a container's log alone", c.Attr(), "err", err)
		}
		return nil
	}
	c.Dir, c.Live, c.File = path.Dir(file), path.Base(file), file
	c.annotated, c.noLineBefore = t.loadAnnotated(c), c.CreatedAt
	c.state = State{Phase: Watched, Runtime: status.State, InspectAt: time.Now(), Live: Gauge{at: c.CreatedAt}}
	if c.CreatedAt.Before(t.startedAt) {
		c.state.Live = t.gaugeAtStart(c)
		c.state.Reading.Unsure = true
	}
	return c
}

// gaugeAtStart describes a file that was written before the agent started, and so tells no rate.
func (t *Tracker) gaugeAtStart(c *Container) Gauge {
	gauge := Gauge{at: time.Now()}
	dir, err := t.node.Logs.Open(c.Dir)
	if err != nil {
		return gauge
	}
	defer dir.Close()
	live, err := dir.Stat(c.Live)
	if err != nil {
		return gauge
	}
	gauge.Inode, gauge.Size, gauge.Largest = live.Inode, live.Size, live.Size
	if live.Size == 0 {
		return gauge
	}
	// A first line stamped in the future must not suspend the age limit.
	gauge.FirstWrite = gauge.at
	for _, at := range []time.Time{dir.Start(live), live.Modified} {
		if at.Before(gauge.FirstWrite) {
			gauge.FirstWrite = at
		}
	}
	return gauge
}

// takeOverFile gives a file to the one container that can still write it, and reports whether that is c.
func (t *Tracker) takeOverFile(c *Container) bool {
	other := t.node.Index.Writer(c.Dir, c.Live)
	if other == nil {
		return true
	}
	exited, otherExited := c.state.Runtime == cri.Exited, other.State().Runtime == cri.Exited
	if exited && !otherExited || exited == otherExited && other.CreatedAt.After(c.CreatedAt) {
		return false
	}
	t.skipped[other.ID] = true
	t.forget(other)
	return true
}
