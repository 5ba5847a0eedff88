package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/sweepd/sweepd/logapi"
)

// workloadJSON is what pods, Jobs and the common operators' objects say of their end.
type workloadJSON struct {
	Kind   string
	Status struct {
		Phase                      string
		CompletionTime, FinishedAt string
		Conditions                 []struct{ Type, Status, Reason, Message string }
	}
}

// Workload reads the pod or the owner that a selection names. typed is as for Resolve.
func (c *Client) Workload(ctx context.Context, selection logapi.Selection, typed string) (logapi.Workload, error) {
	mapping, err := c.mappingOf(cmp.Or(typed, "pod"))
	if meta.IsNoMatchError(err) {
		return logapi.Workload{Done: true, Cause: "the server has no type " + typed}, nil
	} else if err != nil {
		return logapi.Workload{}, err
	}
	root := path.Join("/apis", mapping.Resource.Group, mapping.Resource.Version)
	if mapping.Resource.Group == "" {
		root = path.Join("/api", mapping.Resource.Version)
	}
	name, namespaced := cmp.Or(selection.Owner.Name, selection.Pod), mapping.Scope.Name() == meta.RESTScopeNameNamespace
	request := c.Core.RESTClient().Get().AbsPath(root).SetHeader("Accept", "application/json").
		NamespaceIfScoped(selection.Namespace, namespaced && selection.Namespace != "").Resource(mapping.Resource.Resource)
	// A listing by name also works across namespaces, and a rule with resourceNames allows it.
	body, err := request.Param("fieldSelector", "metadata.name="+name).DoRaw(ctx)
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return logapi.Workload{}, logapi.Errorf(int(refusal.Status().Code), "%v", err)
	} else if err != nil {
		return logapi.Workload{}, err
	}
	var list struct{ Items []workloadJSON }
	if err := json.Unmarshal(body, &list); err != nil {
		return logapi.Workload{}, err
	}
	all := logapi.Workload{Done: true}
	for _, item := range list.Items {
		item.Kind = mapping.GroupVersionKind.Kind
		one := item.workload()
		all.Done, all.Cause = all.Done && one.Done, cmp.Or(all.Cause, one.Cause)
	}
	return all, nil
}

func (w workloadJSON) workload() logapi.Workload {
	status := w.Status
	podEnded := w.Kind == "Pod" && (status.Phase == "Succeeded" || status.Phase == "Failed")
	result := logapi.Workload{Done: podEnded || status.CompletionTime != "" || status.FinishedAt != ""}
	for _, c := range status.Conditions {
		jobFailed := w.Kind == "Job" && c.Type == "Failed" && c.Status == "True"
		cannotStart := c.Type == "PodScheduled" && c.Status == "False" || c.Type == "ReplicaFailure" && c.Status == "True"
		if jobFailed || cannotStart {
			result.Cause = strings.TrimSuffix(c.Reason+": "+c.Message, ": ")
		}
		result.Done = result.Done || jobFailed
	}
	return result
}
