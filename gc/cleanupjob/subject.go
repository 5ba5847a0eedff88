package cleanupjob

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
)

// subject is the one expiry of one object that a Job is for.
type subject struct {
	Resource   string    `json:"resource"`
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace,omitempty"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
	ExpiredAt  string    `json:"expiredAt"`
}

func subjectOf(resource string, o gc.Object, expiredAt string) subject {
	return subject{
		Resource: resource, APIVersion: o.APIVersion, Kind: o.Kind,
		Namespace: o.Namespace, Name: o.Name, UID: o.UID, ExpiredAt: expiredAt,
	}
}

func (s subject) key() Key {
	return Key{Resource: s.Resource, Key: apicache.Key{Namespace: s.Namespace, Name: s.Name}}
}

func (s subject) object() gc.Object {
	return gc.Object{APIVersion: s.APIVersion, Kind: s.Kind, Namespace: s.Namespace, Name: s.Name, UID: s.UID}
}

var notForJobNames = regexp.MustCompile(`[^a-z0-9]+`)

// jobName is the same for every leader, and at most 63 characters long.
func (s subject) jobName() string {
	readable := notForJobNames.ReplaceAllString(strings.ToLower(s.Name), "-")
	id := sha256.Sum256([]byte(string(s.UID) + " " + s.ExpiredAt))
	return fmt.Sprintf("%s-%x", strings.TrimRight(fmt.Sprintf("cleanup-%.36s", readable), "-"), id[:6])
}
