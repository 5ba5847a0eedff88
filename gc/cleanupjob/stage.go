package cleanupjob

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/sweepd/sweepd/gc"
)

// stage is how far the controller has got with a Job. Each step is a compare-and-swap, so it is taken once.
type stage string

const (
	// held: the Job is suspended until the object names it. Were it to run first,
	// a crash and its own TTL could erase every trace of it, and it would run twice.
	held     stage = "held"
	started  stage = "started"
	reported stage = "reported"
)

// operation is one step of a JSON patch.
type operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}

func set[V ~string | bool | int | int32](path string, value V) operation {
	text, _ := json.Marshal(value) // These types always encode.
	return operation{Op: "add", Path: path, Value: text}
}

func expect[V ~string](path string, value V) operation {
	test := set(path, value)
	test.Op = "test"
	return test
}

func annotationPath(key string) string {
	return "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")
}

// advance takes this very Job from the stage it was seen in to the next. It
// does not name a resource version, which the Job controller keeps changing.
func advance(ctx context.Context, client kubernetes.Interface, job *jobEntry, next stage, besides ...operation) error {
	path := annotationPath(stageKey)
	operations := []operation{expect("/metadata/uid", job.job.UID), expect(path, job.stage), set(path, next)}
	body, _ := json.Marshal(append(operations, besides...))
	_, err := client.BatchV1().Jobs(job.job.Namespace).Patch(ctx, job.job.Name, types.JSONPatchType, body, metav1.PatchOptions{})
	// A failed test comes back as Invalid without causes, where a refusal names its own.
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsInvalid(err) &&
		(status.ErrStatus.Details == nil || len(status.ErrStatus.Details.Causes) == 0) {
		return fmt.Errorf("%w: %w", gc.ErrChanged, err)
	}
	return err
}
