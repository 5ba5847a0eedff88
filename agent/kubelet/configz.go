package kubelet

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
)

// Eviction has the thresholds, hard or soft, below which a kubelet evicts pods.
type Eviction struct {
	NodeBytes, NodeInodes, ImageBytes, ImageInodes config.Threshold
}

// defaultEviction returns the thresholds of a kubelet that is given none.
func defaultEviction() Eviction {
	return Eviction{
		NodeBytes: config.Threshold{Percent: 10}, NodeInodes: config.Threshold{Percent: 5},
		ImageBytes: config.Threshold{Percent: 15}, ImageInodes: config.Threshold{Percent: 5},
	}
}

// Settings are the kubelet's that matter to the agent.
type Settings struct {
	// Limits has a MaxSize of zero if the kubelet's is too small to follow.
	Limits   config.LogLimits
	Eviction Eviction
	// Unverified is set if nothing proves that the kubelet gave them. Peak is then the least to keep.
	Unverified bool
	Peak       nodeapi.KubeletPeak
}

// configuration is the part of a KubeletConfiguration that the agent reads.
type configuration struct {
	ContainerLogMaxSize        *string
	ContainerLogMaxFiles       *int
	EvictionHard, EvictionSoft map[string]string
}

// parseConfigz reads a kubelet's answer to /configz.
func parseConfigz(content []byte) (Settings, error) {
	var answer struct{ KubeletConfig configuration }
	if err := json.Unmarshal(content, &answer); err != nil {
		return Settings{}, err
	}
	return answer.KubeletConfig.settings()
}

func (given configuration) settings() (s Settings, err error) {
	if s.Limits.MaxFiles = ptr.Deref(given.ContainerLogMaxFiles, 0); s.Limits.MaxFiles < 2 {
		return Settings{}, errors.New("containerLogMaxFiles is missing or below 2")
	}
	if s.Limits.MaxSize, err = config.KubeletMaxSize(ptr.Deref(given.ContainerLogMaxSize, "0")); err != nil {
		return Settings{}, fmt.Errorf("containerLogMaxSize: %w", err)
	}
	for signal, threshold := range map[string]*config.Threshold{
		"nodefs.available": &s.Eviction.NodeBytes, "nodefs.inodesFree": &s.Eviction.NodeInodes,
		"imagefs.available": &s.Eviction.ImageBytes, "imagefs.inodesFree": &s.Eviction.ImageInodes,
	} {
		for _, text := range []string{given.EvictionHard[signal], given.EvictionSoft[signal]} {
			if !raise(threshold, text) {
				return Settings{}, fmt.Errorf("%.64q is no threshold for %s", text, signal)
			}
		}
	}
	return s, nil
}

// raise takes in one of the kubelet's values, and reports whether it was one. To the kubelet, 100% means none.
func raise(t *config.Threshold, text string) bool {
	if text == "" || text == "100%" {
		return true
	}
	if number, isPercent := strings.CutSuffix(text, "%"); isPercent {
		percent, err := strconv.ParseFloat(number, 64)
		t.Percent = max(t.Percent, percent)
		return err == nil && percent >= 0 && percent <= 100
	}
	amount, err := units.ParseQuantity(text)
	t.Amount = max(t.Amount, amount.Value())
	return err == nil
}
