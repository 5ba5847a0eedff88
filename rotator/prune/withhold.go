package prune

import (
	"errors"
	"fmt"
	"sync"

	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

// withheld has the exited runs that stay out of the archive for now, with their bytes.
type withheld struct {
	mu   sync.Mutex
	runs map[withheldRun]int64
}

type withheldRun struct {
	container logdir.Container
	live      string
}

func (w *withheld) has(container logdir.Container, live string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, has := w.runs[withheldRun{container, live}]
	return has
}

// Withhold removes the archive's links to an exited run until Relink, so that the kubelet frees its space by removing it.
func (p *Pruner) Withhold(store *archive.Store, container logdir.Container, run logdir.Run) error {
	p.withheld.mu.Lock()
	p.withheld.runs[withheldRun{container, run.Name}] = run.Size()
	p.withheld.mu.Unlock()
	return store.UnlinkAll(container, run.Name)
}

// Relink links the withheld runs that the kubelet still has.
func (p *Pruner) Relink() (failures error) {
	p.withheld.mu.Lock()
	var present []logdir.Container
	for run := range p.withheld.runs {
		if _, err := p.node.Logs.Peek(run.container.Dir() + "/" + run.live); err == nil {
			present = append(present, run.container)
			delete(p.withheld.runs, run)
		}
	}
	p.withheld.mu.Unlock()
	for _, container := range present {
		failures = errors.Join(failures, p.LinkAll(container.Dir()))
	}
	return failures
}

// reportIfWithheld counts a run that the kubelet has removed as dropped, if the archive lacks it for that reason.
func (p *Pruner) reportIfWithheld(ended archive.Run) {
	p.withheld.mu.Lock()
	defer p.withheld.mu.Unlock()
	container := ended.Container
	run := withheldRun{container, ended.Name}
	bytes := p.withheld.runs[run]
	delete(p.withheld.runs, run)
	if bytes == 0 || ended.Live != nil {
		return
	}
	const purpose = "so that the kubelet evicts no pod for want of disk space"
	p.node.Report.Dropped(retention.DiskPressure, bytes)
	p.node.Report.Log.Warn("did not archive a container's logs, "+purpose, "container", container.String())
	p.node.Report.Notify(container.Pod, telemetry.LogsDropped,
		fmt.Sprintf("did not archive %s of container %s's logs, %s", units.Size(bytes).Rounded(), container.Name, purpose))
}
