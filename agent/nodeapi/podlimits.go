package nodeapi

import (
	"cmp"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config/limits"
)

// annotationsJSON keeps the few annotations that the agent reads. A pod can have 256 KiB of others.
type annotationsJSON struct {
	DefaultContainer, Mirror, Hash string
	log                            map[string]string
}

func (a *annotationsJSON) UnmarshalJSON(content []byte) error {
	var all map[string]string
	err := json.Unmarshal(content, &all)
	*a = annotationsJSON{
		DefaultContainer: all["kubectl.kubernetes.io/default-container"],
		Mirror:           all["kubernetes.io/config.mirror"],
		Hash:             all["kubernetes.io/config.hash"],
		log:              limits.Annotations(all),
	}
	return err
}

type containerJSON struct {
	Name          string `json:"name"`
	RestartPolicy string `json:"restartPolicy"`
	// RestartPolicyRules are only counted.
	RestartPolicyRules []struct{} `json:"restartPolicyRules"`
	Resources          struct {
		Limits struct {
			Storage *resource.Quantity `json:"ephemeral-storage"`
		} `json:"limits"`
	} `json:"resources"`
}

// storageLimit is bounded, so that sums of it cannot overflow.
func (c containerJSON) storageLimit() int64 {
	const most = 1 << 50
	if limit := c.Resources.Limits.Storage; limit != nil {
		return int64(min(limit.AsApproximateFloat64(), most))
	}
	return 0
}

// Name is the pod's in the runtime. It has the namespace, so a pod that claims to be a mirror cannot speak for another's.
func (p *Pod) Name() cri.Pod {
	meta := p.Metadata
	pod := cri.Pod{Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID}
	if meta.Annotations.Mirror != "" {
		pod.UID = cmp.Or(meta.Annotations.Hash, meta.Annotations.Mirror)
	}
	return pod
}

// Limits returns what the pod says about its logs.
// It adds the pod's limit up as the kubelet does: the most that the containers which run together have.
func (p *Pod) Limits() limits.Pod {
	pod := limits.Pod{Annotations: p.Metadata.Annotations.log}
	var together int64
	for _, c := range p.Spec.InitContainers {
		pod.StorageLimit = max(pod.StorageLimit, together+c.storageLimit())
		if c.RestartPolicy == "Always" {
			together += c.storageLimit()
		}
	}
	for _, c := range p.Spec.Containers {
		together += c.storageLimit()
	}
	if pod.StorageLimit = max(pod.StorageLimit, together); pod.StorageLimit == 0 {
		return pod
	}
	pod.ContainerStorageLimits = map[string]int64{}
	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers, p.Spec.EphemeralContainers) {
		pod.ContainerStorageLimits[c.Name] = c.storageLimit()
	}
	return pod
}
