package apicache

import "encoding/json"

// AnnotationPatch returns a merge patch that sets annotations, and removes those that are nil.
// The API server refuses it with a conflict unless the object still has that resource version.
func AnnotationPatch(resourceVersion string, annotations map[string]*string) []byte {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.ResourceVersion = resourceVersion
	patch.Metadata.Annotations = annotations
	body, _ := json.Marshal(patch) // Strings always encode.
	return body
}
