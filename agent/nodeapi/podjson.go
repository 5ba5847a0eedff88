package nodeapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Pod is the few fields of a Pod that the agent decodes. It is never changed afterwards.
type Pod struct {
	metav1.TypeMeta
	Metadata struct {
		UID             string `json:"uid"`
		ResourceVersion string `json:"resourceVersion"`
		podMetadataJSON
		Annotations annotationsJSON `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		RestartPolicy       string          `json:"restartPolicy"`
		Containers          []containerJSON `json:"containers"`
		InitContainers      []containerJSON `json:"initContainers"`
		EphemeralContainers []containerJSON `json:"ephemeralContainers"`
	} `json:"spec"`
	Status struct {
		Phase string `json:"phase"`
		causeJSON
		ContainerStatuses          []containerStatusJSON `json:"containerStatuses"`
		InitContainerStatuses      []containerStatusJSON `json:"initContainerStatuses"`
		EphemeralContainerStatuses []containerStatusJSON `json:"ephemeralContainerStatuses"`
	} `json:"status"`
}

type containerStatusJSON struct {
	Name         string             `json:"name"`
	RestartCount int                `json:"restartCount"`
	ContainerID  string             `json:"containerID"`
	State        containerStateJSON `json:"state"`
	LastState    containerStateJSON `json:"lastState"`
}

type causeJSON struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

type containerStateJSON struct {
	Waiting causeJSON `json:"waiting"`
	Running struct {
		StartedAt time.Time `json:"startedAt"`
	} `json:"running"`
	Terminated struct {
		ContainerID string `json:"containerID"`
		ExitCode    *int   `json:"exitCode"`
		causeJSON
		StartedAt  time.Time `json:"startedAt"`
		FinishedAt time.Time `json:"finishedAt"`
	} `json:"terminated"`
}

// GetObjectMeta gives the reflector the version to go on from.
func (p *Pod) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{ResourceVersion: p.Metadata.ResourceVersion}
}

// DeepCopyObject implements runtime.Object.
func (p *Pod) DeepCopyObject() runtime.Object {
	clone := *p
	clone.Status.ContainerStatuses = slices.Clone(p.Status.ContainerStatuses)
	clone.Status.InitContainerStatuses = slices.Clone(p.Status.InitContainerStatuses)
	clone.Status.EphemeralContainerStatuses = slices.Clone(p.Status.EphemeralContainerStatuses)
	return &clone
}

// PodList is the answer to a listing.
type PodList struct {
	metav1.TypeMeta
	metav1.ListMeta
	Items []*Pod
}

// DeepCopyObject implements runtime.Object.
func (l *PodList) DeepCopyObject() runtime.Object {
	clone := &PodList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, pod := range l.Items {
		clone.Items = append(clone.Items, pod.DeepCopyObject().(*Pod))
	}
	return clone
}

// decodePodList reads one pod at a time. The REST client would hold the whole answer, which can be megabytes.
func decodePodList(body io.Reader) (*PodList, error) {
	list, decoder := &PodList{}, json.NewDecoder(body)
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var key json.Token
		switch key, err = decoder.Token(); key {
		case nil:
		case "kind":
			err = decoder.Decode(&list.Kind)
		case "metadata":
			err = decoder.Decode(&list.ListMeta)
		case "items":
			list.Items, err = decodePods(decoder)
		default:
			err = decoder.Decode(new(json.RawMessage))
		}
	}
	if err == nil {
		_, err = decoder.Token()
	}
	if err == nil && (list.Kind != "PodList" || list.Continue != "") {
		err = errors.New("something else came")
	}
	if err != nil {
		return nil, fmt.Errorf("the answer is not a whole list of pods: %w", err)
	}
	return list, nil
}

func decodePods(decoder *json.Decoder) (pods []*Pod, err error) {
	if open, err := decoder.Token(); err != nil || open == nil {
		return nil, err
	}
	for decoder.More() {
		pod := &Pod{}
		if err := decoder.Decode(pod); err != nil {
			return nil, err
		}
		pods = append(pods, pod)
	}
	_, err = decoder.Token()
	return pods, err
}
