// Package archiver keeps the archive: it links containers' files into it, ends the runs that the kubelet has
// removed, compresses them, and lets them go. It reads the whole archive once, and from then on only what changes.
package archiver

import (
	"cmp"
	"context"
	"errors"
	"path"
	"sync"
	"time"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/queue"
	"github.com/sweepd/sweepd/rotator/compress"
	"github.com/sweepd/sweepd/rotator/remove"
	"github.com/sweepd/sweepd/rotator/settings"
	"github.com/sweepd/sweepd/rotator/telemetry"
	"github.com/sweepd/sweepd/rotator/tracker"
)

const (
	// openRunInterval is how often a run that has not ended is checked, in case its removal went unseen.
	openRunInterval = time.Minute
	// removalPause lets the kubelet finish removing a directory.
	removalPause = 500 * time.Millisecond
)

// Config is what an Archiver needs.
type Config struct {
	Logs       logdir.Root
	Settings   *settings.Current
	Compressor *compress.Compressor
	Remover    *remove.Remover
	Report     telemetry.Reporter
	// OnListed hears what the archive has of a container.
	OnListed func(logdir.Container, []archive.Run)
}

// Archiver has one worker.
type Archiver struct {
	config Config
	// The zero Container on the queue stands for all.
	queue *queue.Queue[logdir.Container]

	mu sync.Mutex
	// open has the containers with a run that has not ended.
	open map[logdir.Container]struct{}
}

// New returns an Archiver. The caller must call Run.
func New(config Config) *Archiver {
	a := &Archiver{config: config, open: map[logdir.Container]struct{}{}}
	a.queue = queue.New(queue.Options[logdir.Container]{
		Name: string(telemetry.Archive), Handle: a.handle, MaxRetryDelay: openRunInterval,
		OnError: func(_ logdir.Container, err error) { config.Report.Fail(telemetry.Archive, err) },
	})
	return a
}

// Run works until ctx ends.
func (a *Archiver) Run(ctx context.Context) { a.queue.Run(ctx) }

// Stuck returns an error if the worker has been busy with one container for longer than limit.
func (a *Archiver) Stuck(limit time.Duration) error { return a.queue.Stuck(limit) }

// Rescan has the whole archive read, as at the start and after a change of settings.
func (a *Archiver) Rescan() { a.queue.Add(logdir.Container{}) }

// Check has a container's runs looked at shortly.
func (a *Archiver) Check(container logdir.Container) {
	if a.config.Settings.Load().Archive != nil {
		a.queue.AddAfter(container, removalPause)
	}
}

// Removed hears that a pod's or a container's directory has lost a run, or is gone.
func (a *Archiver) Removed(dir string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for container := range a.open {
		if container.Dir() == dir || path.Dir(container.Dir()) == dir {
			a.Check(container)
		}
	}
}

// Link brings the links to a container's files up to date. dir is its directory.
func (a *Archiver) Link(c *tracker.Container, dir *logdir.Dir) error {
	source := archive.Source{Dir: dir, Live: c.Live, CreatedAt: c.CreatedAt}
	if !c.State().AwaitsPod {
		source.MaxAge = new(c.OwnMaxAge(a.config.Settings.Load()))
	}
	return a.link(c.Dir, source)
}

// LinkAll links every run in a container's directory, whether or not the runtime knows it.
func (a *Archiver) LinkAll(containerDir string) error {
	if a.config.Settings.Load().Archive == nil {
		return nil
	}
	dir, err := a.config.Logs.Open(containerDir)
	if err != nil {
		return logdir.IgnoreGone(err)
	}
	defer dir.Close()
	runs, err := dir.Runs()
	for _, run := range runs {
		err = errors.Join(err, a.link(containerDir, archive.Source{Dir: dir, Live: run.Name}))
	}
	a.Removed(containerDir)
	return err
}

func (a *Archiver) link(containerDir string, source archive.Source) error {
	current := a.config.Settings.Load()
	container, inPod := logdir.ParseContainer(containerDir)
	_, numbered := logdir.Attempt(source.Live)
	if !inPod || !numbered || !current.Archives(container.Pod.Namespace) {
		return nil
	}
	source.Container = container
	err := current.Archive.Link(source)
	a.setOpen(container, true)
	// Linking may have ended an earlier run of the same name, and the kubelet may have pruned files.
	a.queue.AddAfter(container, time.Second)
	return err
}

func (a *Archiver) setOpen(container logdir.Container, open bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if open {
		a.open[container] = struct{}{}
	} else {
		delete(a.open, container)
	}
}

func (a *Archiver) handle(ctx context.Context, container logdir.Container) error {
	current := a.config.Settings.Load()
	if current.Archive == nil {
		a.setOpen(container, false)
		return nil
	}
	if container == (logdir.Container{}) {
		containers, err := current.Archive.Root.Containers(nil)
		for _, container := range containers {
			a.queue.Add(container)
		}
		return err
	}

	p := pass{config: a.config, settings: current, namespace: current.For(container.Pod.Namespace)}
	runs, err := p.advanceAll(ctx, container)
	a.config.OnListed(container, runs)
	a.setOpen(container, p.hasOpenRun)
	if p.hasOpenRun {
		p.again(time.Now().Add(min(openRunInterval, cmp.Or(p.namespace.ArchiveTTL, openRunInterval))))
	}
	if !p.next.IsZero() {
		a.queue.AddAfter(container, time.Until(p.next))
	}
	return err
}
