package gc

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const keepKey = "sweepd.io/keep"

// Object is a thing that may be deleted, as it was when it was judged. A
// container or a file needs only Kind and Name.
type Object struct {
	APIVersion, Kind string
	Namespace, Name  string
	UID              types.UID
	ResourceVersion  string
	// Keep is set if the object carries sweepd.io/keep.
	Keep bool
	// Terminating is set if the object is already being deleted.
	Terminating bool
}

// ObjectOf describes an API object. The result holds on to none of its maps.
func ObjectOf(apiVersion, kind string, meta metav1.Object) Object {
	return Object{
		APIVersion: apiVersion, Kind: kind,
		Namespace: meta.GetNamespace(), Name: meta.GetName(),
		UID: meta.GetUID(), ResourceVersion: meta.GetResourceVersion(),
		Keep:        AsksToKeep(meta, keepKey),
		Terminating: meta.GetDeletionTimestamp() != nil,
	}
}

// AsksToKeep reports whether an object carries the protection named key. Since
// a slip must not cost the object, a label counts as well as an annotation, and
// so does any value but a plain no.
func AsksToKeep(meta metav1.Object, key string) bool {
	asks := func(values map[string]string) bool {
		value, present := values[key]
		return present && !slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(strings.TrimSpace(value)))
	}
	return asks(meta.GetAnnotations()) || asks(meta.GetLabels())
}

// String returns NAMESPACE/NAME, or the name alone.
func (o Object) String() string {
	if o.Namespace == "" {
		return o.Name
	}
	return o.Namespace + "/" + o.Name
}

// Event is something to tell an object's owner.
type Event struct {
	Object  Object
	Warning bool
	// Reason is in UpperCamelCase.
	Reason  string
	Message string
}
