package kubelet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/utils/ptr"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/pause"
)

// rereadInterval is how soon an edit of the kubelet's files is followed.
const rereadInterval = 10 * time.Second

// Files are the kubelet's --config and --config-dir. Either may be empty.
type Files struct{ Path, DropInDir string }

// Settings reads the files. What they leave out is the kubelet's default.
func (f Files) Settings(context.Context) (Settings, error) {
	settings, err := f.read()
	if err != nil {
		return Settings{}, lasting(fmt.Errorf("the kubelet's settings: %w", err))
	}
	settings.Peak = raisedPeak(nodeapi.KubeletPeak{}, settings.Limits)
	return settings, nil
}

func (f Files) read() (Settings, error) {
	documents, err := config.ReadKubeletFiles(f.Path, f.DropInDir)
	if err != nil {
		return Settings{}, err
	}
	var given configuration
	for _, document := range documents {
		if err := json.Unmarshal(document, &given); err != nil {
			return Settings{}, err
		}
	}
	defaults := config.DefaultLogLimits()
	given.ContainerLogMaxSize = new(cmp.Or(ptr.Deref(given.ContainerLogMaxSize, ""), defaults.MaxSize.String()))
	given.ContainerLogMaxFiles = cmp.Or(given.ContainerLogMaxFiles, &defaults.MaxFiles)
	if given.EvictionHard == nil {
		given.EvictionHard = map[string]string{
			"nodefs.available": "10%", "nodefs.inodesFree": "5%", "imagefs.available": "15%", "imagefs.inodesFree": "5%",
		}
	}
	return given.settings()
}

func (Files) awaitChange(ctx context.Context) { pause.For(ctx, rereadInterval) }
