package logapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sweepd/sweepd/logstore/filter"
)

// Request asks for the lines of one container.
type Request struct {
	// Namespace travels in the path.
	Namespace string `json:"-"`
	Node      string `json:"node"`
	Pod       string `json:"pod"`
	UID       string `json:"uid"`
	Container string `json:"container"`
	// FirstRun and LastRun are attempts.
	FirstRun int `json:"firstRun"`
	LastRun  int `json:"lastRun"`
	// Repeat, unless zero, chooses one of those runs, counting from 1. A static pod that is made again repeats their numbers.
	Repeat int `json:"repeat,omitempty"`
	// Newest is the time of their last line in the caller's listing. Another replica of the log API may have given that.
	Newest time.Time `json:"newest,omitzero"`
	filter.Filter
	// Follow goes on until the last run ends.
	Follow bool `json:"follow,omitempty"`
	// Resume marks Since as the place where a connection broke. Earlier lines that were unfinished then are wanted too.
	Resume bool `json:"resume,omitempty"`
	// NotBefore hides a pod that was created earlier. The log API sets it, whatever its caller sent.
	NotBefore time.Time `json:"notBefore,omitzero"`
	// Seam is set by the log API too, if there is a bucket.
	Seam *Seam `json:"seam,omitempty"`
}

// Selection returns the selection of the request's pod.
func (r Request) Selection() Selection {
	return Selection{Namespace: r.Namespace, Pod: r.Pod, Node: r.Node}
}

// Values encodes all but the namespace.
func (r Request) Values() url.Values {
	encoded, _ := json.Marshal(r) // Only a year past 9999 fails, and the receiver refuses what is left.
	return url.Values{"request": {string(encoded)}}
}

// ParseRequest is the reverse of Values.
func ParseRequest(namespace string, values url.Values) (Request, error) {
	r := Request{Namespace: namespace}
	if err := json.Unmarshal([]byte(values.Get("request")), &r); err != nil {
		return Request{}, fmt.Errorf("the parameter request: %w", err)
	}
	if r.Namespace == "" || r.Node == "" || r.Pod == "" || r.UID == "" || r.Container == "" {
		return Request{}, errors.New("a request needs a namespace, a node, a pod, a UID and a container")
	}
	return r, errors.Join(
		r.Selection().Check(),
		checkName("UID", r.UID, validation.IsDNS1123Label),
		checkName("container", r.Container, validation.IsDNS1123Label),
		r.Check(),
	)
}
