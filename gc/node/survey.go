package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"sync"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// ErrRuntime marks a survey that failed at the runtime, and not on the disk.
var ErrRuntime = errors.New("ask the runtime")

// Surveyor reads the node. It is safe for concurrent use.
type Surveyor struct {
	runtime   *cri.Client
	logs      logdir.Root
	linksDirs []string
	listings  listings

	mu sync.Mutex
	// exits never change, so each is asked for once.
	exits map[string]cri.Status
}

// NewSurveyor returns a Surveyor that looks for links in linksDir and in podLogsDir's sibling, containers. Neither need exist.
func NewSurveyor(runtime *cri.Client, podLogsDir, linksDir string) *Surveyor {
	return &Surveyor{
		runtime: runtime, logs: logdir.Root{Path: filepath.Clean(podLogsDir)},
		linksDirs: []string{linksDir, filepath.Join(podLogsDir, "..", "containers")},
		exits:     map[string]cri.Status{},
	}
}

// All reads the disk before the runtime, so that a file's container cannot be too new for the listing.
func (s *Surveyor) All(ctx context.Context) (State, error) {
	state, diskErr := s.readDisk()
	// Even after a failure on the disk, since the report must know whether there is a runtime.
	state, runtimeErr := s.withRuntime(ctx, state, cri.Filter{})
	return state, errors.Join(diskErr, runtimeErr)
}

// pod reads one pod's logs, the link at that path if it is not empty, and what the runtime has that passes the filter.
func (s *Surveyor) pod(ctx context.Context, pod cri.Pod, link string, filter cri.Filter) (State, error) {
	state := State{Links: s.readLink(link)}
	var afresh listings
	afresh.survey(func() { state.Logs = s.readLogs(pod, &afresh) })
	return s.withRuntime(ctx, state, filter)
}

// withRuntime returns state with a new reading of the runtime.
func (s *Surveyor) withRuntime(ctx context.Context, state State, filter cri.Filter) (_ State, err error) {
	if state.Sandboxes, err = s.runtime.Sandboxes(ctx, filter); err == nil {
		state.Containers, err = s.readContainers(ctx, filter)
	}
	if err != nil {
		return State{}, fmt.Errorf("%w: %w", ErrRuntime, err)
	}
	return state, nil
}

func (s *Surveyor) readContainers(ctx context.Context, filter cri.Filter) ([]Container, error) {
	listed, err := s.runtime.Containers(ctx, filter)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	exits := map[string]cri.Status{}
	containers := make([]Container, 0, len(listed))
	for _, c := range listed {
		exit, asked := s.exits[c.ID]
		if c.State == cri.Exited && !asked && c.Pod.UID != "" {
			exit, err = s.runtime.ContainerStatus(ctx, c.ID)
			if errors.Is(err, cri.ErrNotFound) {
				continue
			} else if errors.Is(err, cri.ErrNoAnswer) {
				return nil, err
			}
			// A refusal leaves exit zero, which keeps this container and holds up no other.
		}
		if exit.State == cri.Exited && c.State == cri.Exited {
			exit.LogPath = ""
			exits[c.ID] = exit
		}
		containers = append(containers, Container{Container: c, Exit: exits[c.ID]})
	}
	if filter == (cri.Filter{}) {
		s.exits = exits
	} else {
		maps.Copy(s.exits, exits)
	}
	return containers, nil
}
