package nodeapi

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/sweepd/sweepd/test/program"
)

func TestLoadConfigReadsOnlyWhatItIsGiven(t *testing.T) {
	home := t.TempDir()
	own := filepath.Join(home, ".kube", "config")
	program.Must(t, os.Mkdir(filepath.Dir(own), 0o755))
	program.Must(t, os.WriteFile(own, []byte(`{"apiVersion": "v1", "kind": "Config", "current-context": "c",
		"contexts": [{"name": "c", "context": {"cluster": "c"}}], "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}]}`), 0o600))
	t.Setenv("HOME", home)
	t.Setenv("KUBECONFIG", "")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if config, err := LoadConfig(""); config != nil || err != nil {
		t.Errorf("with nothing given: %v, %v", config, err)
	}
	t.Setenv("KUBECONFIG", own)
	if config, err := LoadConfig(""); err != nil || config.Host != "https://127.0.0.1:1" {
		t.Errorf("from KUBECONFIG: %v, %v", config, err)
	}
	absent := filepath.Join(home, "absent")
	t.Setenv("KUBECONFIG", absent)
	for _, flag := range []string{"", absent} {
		if _, err := LoadConfig(flag); err == nil || !strings.Contains(err.Error(), absent) {
			t.Errorf("with a missing file: %v", err)
		}
	}
}

type openAPI struct {
	Type       string
	Items      *openAPI
	Properties map[string]openAPI
}

func shapeOf(t reflect.Type) openAPI {
	switch {
	case t.Name() == "Time" || t.Kind() == reflect.String:
		return openAPI{Type: "string"}
	case t.Kind() == reflect.Pointer:
		return shapeOf(t.Elem())
	case t.Kind() == reflect.Slice:
		return openAPI{Type: "array", Items: new(shapeOf(t.Elem()))}
	case t.Kind() == reflect.Bool:
		return openAPI{Type: "boolean"}
	case t.Kind() != reflect.Struct:
		return openAPI{Type: "integer"}
	}
	object := openAPI{Type: "object", Properties: map[string]openAPI{}}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		object.Properties[name] = shapeOf(field.Type)
	}
	return object
}

// The API server would silently drop a field that the CRD lacks.
func TestTheCRDHasExactlyTheReportsFields(t *testing.T) {
	text, err := os.ReadFile("../../deploy/helm/sweepd/crds/nodereports.yaml")
	program.Must(t, err)
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema openAPI }
			}
		}
	}
	program.Must(t, yaml.Unmarshal(text, &crd))
	if diff := cmp.Diff(shapeOf(reflect.TypeFor[Status]()), crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"]); diff != "" {
		t.Error(diff)
	}
}
