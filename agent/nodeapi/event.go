package nodeapi

import (
	"cmp"
	"context"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/internal/clip"
)

type reference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
}

type eventJSON struct {
	Metadata       metav1.ObjectMeta `json:"metadata"`
	InvolvedObject reference         `json:"involvedObject"`
	Type           string            `json:"type"`
	Reason         string            `json:"reason"`
	Message        string            `json:"message"`
	Source         struct {
		Component string `json:"component"`
		Host      string `json:"host"`
	} `json:"source"`
	FirstTimestamp metav1.Time `json:"firstTimestamp"`
	LastTimestamp  metav1.Time `json:"lastTimestamp"`
	Count          int         `json:"count"`
}

func (c *Client) createEvent(ctx context.Context, event gc.Event, at time.Time) error {
	about := event.Object
	body := eventJSON{
		Metadata: metav1.ObjectMeta{GenerateName: about.Name + "-"},
		InvolvedObject: reference{
			APIVersion: about.APIVersion, Kind: about.Kind, Namespace: about.Namespace, Name: about.Name, UID: string(about.UID),
		},
		Type: "Normal", Reason: event.Reason, Message: clip.Message(event.Message),
		FirstTimestamp: metav1.NewTime(at), LastTimestamp: metav1.NewTime(at), Count: 1,
	}
	body.Source.Component, body.Source.Host = "sweepd", c.node
	if event.Warning {
		body.Type = "Warning"
	}
	request := c.request(http.MethodPost).Namespace(cmp.Or(about.Namespace, metav1.NamespaceDefault)).Resource("events")
	err := send(ctx, operation{"create", "events"}, request, body, &metadataJSON{})
	// A pod can outlast its namespace, and that is no fault of the agent's.
	if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, "NamespaceTerminating") {
		return err
	}
	return c.problems.track(ctx, "events", err)
}
