package nodeapi

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

const (
	// MaxOwners bounds the owners in a record, since references can form a circle.
	MaxOwners = 8
	// maxJobName is the length near which a retry has only the start of its CronJob's name.
	maxJobName = 63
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

// ownersOf returns the controller. A dashboard's Job, or one of sweepd's retries, has only plain owners, and then those count.
func ownersOf(references []ownerJSON) (owners []podinfo.Owner) {
	if at := slices.IndexFunc(references, func(o ownerJSON) bool { return o.Controller }); at >= 0 {
		return []podinfo.Owner{references[at].Owner}
	}
	for _, reference := range references[:min(len(references), MaxOwners)] {
		owners = append(owners, reference.Owner)
	}
	return owners
}

// Info returns the pod's record.
func (p *Pod) Info() podinfo.Pod {
	meta := p.Metadata
	pod := podinfo.Pod{
		Namespace: meta.Namespace, Name: meta.Name, UID: p.Name().UID,
		Created: meta.CreationTimestamp, Labels: meta.Labels, Owners: meta.owners(),
	}
	if p.Status.Phase == "Failed" {
		pod.Cause = p.Status.text()
	}
	statuses := slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses, p.Status.EphemeralContainerStatuses)
	add := func(specs []containerJSON, restartPolicy string) {
		for _, spec := range specs {
			status := containerStatusJSON{Name: spec.Name}
			if at := slices.IndexFunc(statuses, func(s containerStatusJSON) bool { return s.Name == spec.Name }); at >= 0 {
				status = statuses[at]
			}
			container := status.info()
			podIsOver := p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed"
			container.MayRun = !podIsOver && spec.mayRun(restartPolicy, status.State.Terminated.ExitCode)
			container.Waiting = container.Waiting && !podIsOver
			pod.Containers = append(pod.Containers, container)
		}
	}
	// An init container that has succeeded stays so.
	add(p.Spec.InitContainers, strings.Replace(p.Spec.RestartPolicy, "Always", "OnFailure", 1))
	add(p.Spec.Containers, p.Spec.RestartPolicy)
	add(p.Spec.EphemeralContainers, "Never")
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
	owners := ownersOf(m.OwnerReferences)
	if len(owners) != 1 {
		return owners
	}
	name := owners[0].Name
	if attempt := m.Labels["sweepd.io/retry-attempt"]; attempt != "" && len(name) < maxJobName-2 {
		name = strings.TrimSuffix(name, "-r"+attempt)
	}
	dash := strings.LastIndexByte(name, '-')
	if dash <= 0 {
		return owners
	}
	stem, suffix := name[:dash], name[dash+1:]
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
	container := podinfo.Container{Name: s.Name, Cause: s.cause(), Waiting: !began && s.State.Terminated.ExitCode == nil}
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

// mayRun reports whether a container of a pod that is not over runs, or will. exitCode is nil unless it has exited.
func (c containerJSON) mayRun(restartPolicy string, exitCode *int) bool {
	restartPolicy = cmp.Or(c.RestartPolicy, restartPolicy)
	return exitCode == nil || len(c.RestartPolicyRules) > 0 || restartPolicy == "Always" || restartPolicy == "OnFailure" && *exitCode != 0
}

// cause says why the container could not start. Any other exit's message is the container's own text, which no record keeps.
func (s containerStatusJSON) cause() string {
	switch waiting := s.State.Waiting; {
	case s.State.Terminated.Reason == "StartError":
		return s.State.Terminated.text()
	case waiting.Reason == "CrashLoopBackOff" && s.LastState.Terminated.Reason == "StartError":
		return s.LastState.Terminated.text()
	case slices.Contains([]string{"ContainerCreating", "PodInitializing", "CrashLoopBackOff"}, waiting.Reason):
		return ""
	default:
		return waiting.text()
	}
}

func (c causeJSON) text() string {
	return clip.Message(strings.Trim(c.Reason+": "+c.Message, ": "))
}

// OwnersOf returns the owners of a workload of one of Kubernetes' own kinds.
func (c *Client) OwnersOf(ctx context.Context, namespace string, kind podinfo.Kind, name string) ([]podinfo.Owner, error) {
	var workload struct{ Metadata podMetadataJSON }
	resource := kind.Resource
	request := c.request(http.MethodGet).AbsPath("/apis", resource.Group, resource.Version).Namespace(namespace).Resource(resource.Resource).Name(name)
	err := read(ctx, operation{"get", resource.Resource}, request, &workload)
	return ownersOf(workload.Metadata.OwnerReferences), err
}
