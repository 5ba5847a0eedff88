package nodeapi

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sweepd/sweepd/logstore/podinfo"
)

// podMetadataJSON is the part of a pod's metadata that only its record needs.
type podMetadataJSON struct {
	Namespace         string            `json:"namespace"`
	Name              string            `json:"name"`
	CreationTimestamp time.Time         `json:"creationTimestamp"`
	Labels            map[string]string `json:"labels"`
	OwnerReferences   []ownerJSON       `json:"ownerReferences"`
}

type ownerJSON struct {
	podinfo.Owner
	Controller bool `json:"controller"`
}

func controllerOf(references []ownerJSON) []podinfo.Owner {
	if at := slices.IndexFunc(references, func(o ownerJSON) bool { return o.Controller }); at >= 0 {
		return []podinfo.Owner{references[at].Owner}
	}
	return nil
}

// Info returns the pod's record.
func (p *Pod) Info() podinfo.Pod {
	meta := p.Metadata
	pod := podinfo.Pod{
		Namespace: meta.Namespace, Name: meta.Name, UID: p.Name().UID,
		Created: meta.CreationTimestamp, Labels: meta.Labels, Owners: meta.owners(),
	}
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses, p.Status.EphemeralContainerStatuses) {
		pod.Containers = append(pod.Containers, status.info())
	}
	if len(p.Spec.Containers) > 0 {
		pod.DefaultContainer = p.Spec.Containers[0].Name
	}
	if slices.ContainsFunc(pod.Containers, func(c podinfo.Container) bool { return c.Name == meta.Annotations.DefaultContainer }) {
		pod.DefaultContainer = meta.Annotations.DefaultContainer
	}
	return pod
}

// owners reads a Deployment or a CronJob from the names that they give. That needs no request, and works once they are gone.
func (m podMetadataJSON) owners() []podinfo.Owner {
	owners := controllerOf(m.OwnerReferences)
	if len(owners) == 0 {
		return nil
	}
	dash := strings.LastIndexByte(owners[0].Name, '-')
	if dash <= 0 {
		return owners
	}
	stem, suffix := owners[0].Name[:dash], owners[0].Name[dash+1:]
	switch kind := owners[0].Kind; {
	case kind == "ReplicaSet" && suffix == m.Labels["pod-template-hash"]:
		return append(owners, podinfo.Owner{Kind: "Deployment", Name: stem})
	case kind == "Job" && isScheduleTime(suffix, m.CreationTimestamp):
		return append(owners, podinfo.Owner{Kind: "CronJob", Name: stem})
	}
	return owners
}

// isScheduleTime reports whether text is a time shortly before created, in minutes since 1970.
func isScheduleTime(text string, created time.Time) bool {
	minutes, err := strconv.ParseInt(text, 10, 32)
	delay := created.Sub(time.Unix(minutes*60, 0))
	return err == nil && delay > -time.Minute && delay < 24*time.Hour
}

func (s containerStatusJSON) info() podinfo.Container {
	current, last := s.State.run(s.RestartCount), s.LastState.run(s.RestartCount-1)
	began := !current.Started.IsZero() || current.ExitCode != nil
	container := podinfo.Container{Name: s.Name, Waiting: !began && s.State.Terminated.ExitCode == nil}
	if container.Waiting {
		last.Attempt++ // The count rises only when the next run starts.
	}
	if last.ExitCode != nil && last.Attempt >= 0 {
		container.Runs = append(container.Runs, last)
	}
	if began {
		container.Runs = append(container.Runs, current)
	}
	return container
}

func (s containerStateJSON) run(attempt int) podinfo.Run {
	ended := s.Terminated
	// The kubelet makes up an exit code for a container that it has lost, even one that never ran.
	if ended.Reason == "ContainerStatusUnknown" {
		return podinfo.Run{Attempt: attempt}
	}
	return podinfo.Run{
		Attempt: attempt, Started: cmp.Or(s.Running.StartedAt, ended.StartedAt),
		Finished: ended.FinishedAt, ExitCode: ended.ExitCode, Reason: ended.Reason,
	}
}

// JobOwners returns a Job's controller, if it has one.
func (c *Client) JobOwners(ctx context.Context, namespace, name string) ([]podinfo.Owner, error) {
	var job struct{ Metadata podMetadataJSON }
	request := c.request(http.MethodGet).AbsPath("/apis/batch/v1").Namespace(namespace).Resource("jobs").Name(name)
	err := read(ctx, operation{"get", "jobs"}, request, &job)
	return controllerOf(job.Metadata.OwnerReferences), err
}
