package expiry

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Origin is how a lease came to be on an object. The API server's managedFields tell, so it holds across restarts.
type Origin struct {
	// AtCreation is set if the object was created with its lease.
	AtCreation bool
	// Inherited is set if the lease is a copy of an owner's.
	Inherited bool
	// StatusCopied and EndCopied are set if lease-status and expire-at were written by someone else,
	// as by kubectl rollout undo, which brings back all the annotations of an earlier revision.
	StatusCopied, EndCopied bool
	// JobTTL is set if Kubernetes may delete the object first, for its ttlSecondsAfterFinished.
	JobTTL bool
}

// ownStatuses start the statuses of a valid lease. Another controller's status, under its own prefix, is no copy of one.
var ownStatuses = []string{statusActive, statusExpiring, statusKept, statusExpired}

// OriginOf returns the origin of the lease on an object of a kind.
func (p Prefix) OriginOf(kind string, meta metav1.Object) Origin {
	writers, creators, jobTTL := map[string][]metav1.ManagedFieldsEntry{}, 0, false
	for _, entry := range meta.GetManagedFields() {
		if entry.FieldsV1 == nil {
			continue
		}
		if entry.Subresource == "" && entry.Manager != fieldManager && isAtCreation(entry, meta) {
			creators++
		}
		fields := entry.FieldsV1.GetRawBytes()
		jobTTL = jobTTL || kind == "Job" && bytes.Contains(fields, []byte(`"f:ttlSecondsAfterFinished"`))
		for _, name := range p.annotationsIn(fields) {
			writers[name] = append(writers[name], entry)
		}
	}
	askers := slices.Concat(writers[keyTTL], writers[keyExpires])
	copied := func(name string) bool {
		return len(writers[name]) > 0 && !slices.ContainsFunc(writers[name], managedBy(fieldManager))
	}
	status := meta.GetAnnotations()[p.Key(keyStatus)]
	isOurs := slices.ContainsFunc(ownStatuses, func(start string) bool { return strings.HasPrefix(status, start) })

	origin := Origin{
		// Times are whole seconds, so a second writer within the first may have come after the creation.
		AtCreation:   creators == 1 && len(askers) == 1 && isAtCreation(askers[0], meta),
		StatusCopied: isOurs && copied(keyStatus),
		// Any other status has the end in it, and so changes with it.
		EndCopied: strings.HasPrefix(status, statusKept) && copied(keyExpireAt),
		JobTTL:    jobTTL,
	}
	// A Deployment hands its annotations to its ReplicaSets, and never takes one back.
	fromDeployment := kind == "ReplicaSet" && slices.ContainsFunc(askers, managedBy("kube-controller-manager"))
	origin.Inherited = fromDeployment || origin.StatusCopied && metav1.GetControllerOfNoCopy(meta) != nil
	return origin
}

// annotationsIn returns the names, without the prefix, of the object's annotations among one manager's fields.
func (p Prefix) annotationsIn(fields []byte) (names []string) {
	start := "f:" + p.Key("")
	if !bytes.Contains(fields, []byte(start)) {
		return nil
	}
	var owned struct {
		Metadata struct {
			Annotations map[string]struct{} `json:"f:annotations"`
		} `json:"f:metadata"`
	}
	_ = json.Unmarshal(fields, &owned) // The API server wrote it.
	for field := range owned.Metadata.Annotations {
		if name, found := strings.CutPrefix(field, start); found {
			names = append(names, name)
		}
	}
	return names
}

func isAtCreation(entry metav1.ManagedFieldsEntry, meta metav1.Object) bool {
	return entry.Time != nil && !entry.Time.After(meta.GetCreationTimestamp().Time)
}

func managedBy(manager string) func(metav1.ManagedFieldsEntry) bool {
	return func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == manager }
}
