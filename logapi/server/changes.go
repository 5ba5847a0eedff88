package server

import (
	"context"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/sweepd/sweepd/logapi"
)

// changes names the nodes on which pods change, so that a follow needs no connection to the others.
func (h *handlers) changes(ctx context.Context, c call, selection logapi.Selection) error {
	grant, err := h.access.authorizeLogs(ctx, c.caller, selection)
	if err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(ctx, maxFollowTime)
	defer stop()
	ctx, cancel := h.access.whileAuthorized(ctx, grant)
	defer cancel()
	pods, options := h.pods.Pods(selection.Namespace), listOptions(selection)
	options.Limit = 1
	list, err := pods.List(ctx, options)
	var events watch.Interface
	if err == nil {
		options.Limit, options.ResourceVersion = 0, list.ResourceVersion
		events, err = pods.Watch(ctx, options)
	}
	if err != nil {
		return logapi.Errorf(http.StatusServiceUnavailable, "the log API cannot watch pods: %v", err)
	}
	defer events.Stop()

	answer := logapi.StartAnswer(c.w)
	answer.Stream(ctx, func(ctx context.Context) error {
		defer context.AfterFunc(ctx, events.Stop)()
		_, err := answer.Write(logapi.AppendText(nil, logapi.KindChange, ""))
		for event := range events.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && pod.Spec.NodeName != "" && err == nil {
				_, err = answer.Write(logapi.AppendText(nil, logapi.KindChange, pod.Spec.NodeName))
			}
		}
		return err
	})
	return nil
}

// listOptions narrows a listing of pods as far as the API server can.
func listOptions(selection logapi.Selection) metav1.ListOptions {
	set := fields.Set{}
	if selection.Pod != "" {
		set["metadata.name"] = selection.Pod
	}
	if selection.Node != "" {
		set["spec.nodeName"] = selection.Node
	}
	return metav1.ListOptions{LabelSelector: selection.Labels, FieldSelector: set.AsSelector().String()}
}
