package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/logdir"
)

const (
	sampleTime = time.Second
	// samplePause is short, since what a file gains between the last sample and its rotation is missed.
	samplePause = 5 * time.Millisecond
)

// Overview is the output of `sweepd status -o json`. Its keys are a promise.
type Overview struct {
	Containers []Container `json:"containers"`
	Totals     Totals      `json:"totals"`
	Disk       logapi.Disk `json:"disk"`
}

// Container covers all the runs of a container, on the node and in the archive.
type Container struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	PodUID    string `json:"podUID"`
	Name      string `json:"container"`
	// State is the runtime's word, or "archived", or "unknown".
	State          string `json:"state"`
	BytesPerSecond int64  `json:"bytesPerSecond"`
	LiveBytes      int64  `json:"liveBytes"`
	LimitBytes     int64  `json:"limitBytes"`
	Files          int    `json:"files"`
	DiskBytes      int64  `json:"diskBytes"`
	// ArchiveBytes is the part of DiskBytes that only the archive holds.
	ArchiveBytes int64 `json:"archiveBytes"`
	// Oldest is the time of the oldest line, and absent if there is none.
	Oldest time.Time `json:"oldest,omitzero"`
	// Readers is absent if no agent has told.
	Readers *Readers `json:"readers,omitempty"`
	// Loud is set while the agent sees a flood.
	Loud bool `json:"loud,omitempty"`

	// livePath and live are for measuring the rate.
	livePath string
	live     logdir.File
}

// Readers are those that follow a container's log.
type Readers struct {
	Count   int  `json:"count"`
	Lagging bool `json:"lagging"`
	// List has those that the agent can name. A collector gets there once it has kept a log open for a second.
	List logapi.Readers `json:"list,omitempty"`
}

// Totals are the node's.
type Totals struct {
	Containers      int   `json:"containers"`
	BytesPerSecond  int64 `json:"bytesPerSecond"`
	Files           int   `json:"files"`
	DiskBytes       int64 `json:"diskBytes"`
	ArchiveBytes    int64 `json:"archiveBytes"`
	BudgetBytes     int64 `json:"budgetBytes"`
	FilesystemBytes int64 `json:"filesystemBytes"`
	FreeBytes       int64 `json:"freeBytes"`
}

// Known is what the runtime says of a container.
type Known struct {
	State       string
	Annotations map[string]string
}

// Watched is what a running agent says of a container.
type Watched struct {
	// LimitBytes is the limit that it applies to the live file.
	LimitBytes     int64
	BytesPerSecond int64
	Readers        Readers
	Loud           bool
}

// Inventory is what to look at.
type Inventory struct {
	Logs    logdir.Root
	Archive *archive.Store
	Policy  func(namespace string) limits.Policy
	Budget  int64
	Known   map[logdir.Container]Known
	Watched map[logdir.Container]Watched
	// Storage asks the runtime.
	Storage func(context.Context) (cri.Storage, error)
}

// Take takes a second, to measure the write rates. With an error comes what could be read.
func (n Inventory) Take(ctx context.Context) (Overview, error) {
	o := Overview{Containers: []Container{}, Totals: Totals{BudgetBytes: n.Budget}}
	var failures error
	if o.Totals.FilesystemBytes, o.Totals.FreeBytes, failures = n.Logs.Space(); failures != nil {
		return o, failures
	}
	containers, failures := n.containers()
	for _, container := range containers {
		row, err := n.describe(container)
		if failures = errors.Join(failures, err); row.Files > 0 {
			o.Containers = append(o.Containers, row)
		}
	}
	n.measureRates(ctx, o.Containers)

	slices.SortStableFunc(o.Containers, func(a, b Container) int {
		return cmp.Or(cmp.Compare(b.BytesPerSecond, a.BytesPerSecond), cmp.Compare(b.DiskBytes, a.DiskBytes))
	})
	for _, row := range o.Containers {
		o.Totals.Containers++
		o.Totals.BytesPerSecond += row.BytesPerSecond
		o.Totals.Files += row.Files
		o.Totals.DiskBytes += row.DiskBytes
		o.Totals.ArchiveBytes += row.ArchiveBytes
	}
	var diskErr error
	o.Disk, diskErr = n.disk(ctx, o.Totals.DiskBytes)
	return o, errors.Join(failures, diskErr)
}

// containers lists those on the node and those in the archive, each once.
func (n Inventory) containers() (all []logdir.Container, err error) {
	present, presentErr := n.Logs.Containers(nil)
	archived, archivedErr := n.Archive.Root.Containers(nil)
	seen := map[logdir.Container]bool{}
	for _, container := range slices.Concat(present, archived) {
		if !seen[container] {
			seen[container] = true
			all = append(all, container)
		}
	}
	return all, errors.Join(presentErr, archivedErr)
}

// usage counts a container's files without opening one. A file that is linked into the archive counts once.
func (n Inventory) usage(container logdir.Container) (Container, error) {
	row := Container{Namespace: container.Pod.Namespace, Pod: container.Pod.Name, PodUID: container.Pod.UID, Name: container.Name}
	present, presentErr := n.Logs.Runs(container.Dir())
	for _, run := range present {
		row.Files += len(run.Files())
		row.DiskBytes += run.Size()
		row.livePath, row.LiveBytes = container.Dir()+"/"+run.Name, 0
		if run.Live != nil {
			row.LiveBytes = run.Live.Size
		}
	}
	archived, archivedErr := n.Archive.Runs(container)
	for _, run := range archived {
		row.Files += len(run.Own().Files())
		row.ArchiveBytes += run.Own().Size()
	}
	row.DiskBytes += row.ArchiveBytes
	return row, errors.Join(presentErr, archivedErr)
}

func (n Inventory) describe(container logdir.Container) (Container, error) {
	row, err := n.usage(container)
	known := n.Known[container]
	applied, _ := n.Policy(container.Pod.Namespace).For(known.Annotations, container.Name)
	row.State, row.LimitBytes = cmp.Or(known.State, "unknown"), applied.MaxSize
	if row.livePath == "" {
		row.State = "archived"
	} else if watched, told := n.Watched[container]; told {
		row.Readers, row.Loud = &watched.Readers, watched.Loud
		// The sandbox has only the annotations that the pod started with.
		row.LimitBytes = cmp.Or(watched.LimitBytes, row.LimitBytes)
	}
	runs, _ := history.Node{Logs: n.Logs, Archive: n.Archive}.Stocks(container) // usage has the same error.
	for _, run := range runs {
		if !run.Oldest.IsZero() && (row.Oldest.IsZero() || run.Oldest.Before(row.Oldest)) {
			row.Oldest = run.Oldest
		}
	}
	return row, err
}

func (n Inventory) measureRates(ctx context.Context, rows []Container) {
	start, written := time.Now(), make([]int64, len(rows))
	for first := true; time.Since(start) < sampleTime && ctx.Err() == nil; first = false {
		for i := range rows {
			row := &rows[i]
			file, err := n.Logs.Peek(row.livePath)
			if err != nil {
				continue
			}
			if !first {
				written[i] += file.GrowthSince(row.live)
			}
			row.live = file
		}
		time.Sleep(samplePause)
	}
	for i := range rows {
		rows[i].BytesPerSecond = int64(float64(written[i]) / time.Since(start).Seconds())
	}
}
