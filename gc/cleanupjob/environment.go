package cleanupjob

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// maxVariableSize is Linux's limit for one variable, less room for its name.
const maxVariableSize = 128<<10 - 64

// environment returns the script's variables, and the keys of labels and annotations that were too large for them.
func environment(request Request) (variables []corev1.EnvVar, omitted []string) {
	object := request.Object
	kind, annotations := object.GroupVersionKind(), maps.Clone(object.Annotations)
	if kind.GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
		maps.DeleteFunc(annotations, mayHoldSecretData)
	}
	labelsJSON, omittedLabels := fitJSON(object.Labels)
	annotationsJSON, omittedAnnotations := fitJSON(annotations)
	variables = []corev1.EnvVar{
		{Name: "OBJECT_NAME", Value: object.Name},
		{Name: "OBJECT_NAMESPACE", Value: object.Namespace},
		{Name: "OBJECT_KIND", Value: kind.Kind},
		{Name: "OBJECT_GROUP", Value: kind.Group},
		{Name: "OBJECT_VERSION", Value: kind.Version},
		{Name: "OBJECT_UID", Value: string(object.UID)},
		{Name: "OBJECT_RESOURCE_VERSION", Value: object.ResourceVersion},
		{Name: "LEASE_STARTED_AT", Value: request.StartedAt},
		{Name: "LEASE_EXPIRED_AT", Value: request.ExpiredAt},
		{Name: "OBJECT_LABELS", Value: labelsJSON},
		{Name: "OBJECT_ANNOTATIONS", Value: annotationsJSON},
	}
	for i := range variables {
		// The kubelet would expand $(NAME), and turns $$ back into $.
		variables[i].Value = strings.ReplaceAll(variables[i].Value, "$", "$$")
	}
	return variables, append(omittedLabels, omittedAnnotations...)
}

var (
	// copyKey matches where kubectl, kapp, Rancher, OpenShift and their like keep a copy, which may be compressed.
	copyKey = regexp.MustCompile(`(?i)applied|original|token-secret\.value`)
	// dataField matches a manifest in JSON or YAML under any other key.
	dataField = regexp.MustCompile(`\b(data|stringData)\\*["']?\s*:`)
)

func mayHoldSecretData(key, value string) bool {
	return copyKey.MatchString(key) || dataField.MatchString(value)
}

// fitJSON leaves out the largest entries until the rest fit in a variable. It never cuts a value short.
func fitJSON(entries map[string]string) (text string, omitted []string) {
	sizes, total := map[string]int{}, len("{}")
	for key, value := range entries {
		sizes[key] = len(plainJSON(map[string]string{key: value})) - len("{}") + len(",")
		total += sizes[key]
	}
	fitting := map[string]string{}
	largestFirst := func(a, b string) int { return cmp.Or(sizes[b]-sizes[a], cmp.Compare(a, b)) }
	for _, key := range slices.SortedFunc(maps.Keys(entries), largestFirst) {
		if total > maxVariableSize {
			omitted, total = append(omitted, key), total-sizes[key]
		} else {
			fitting[key] = entries[key]
		}
	}
	return plainJSON(fitting), omitted
}

// plainJSON leaves <, > and & as they are.
func plainJSON(entries map[string]string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(entries) // Strings always encode.
	return strings.TrimSuffix(text.String(), "\n")
}
