package policy

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/sweepd/sweepd/internal/config"
)

const (
	objectVariable = "object"
	// maxCost bounds one evaluation, in CEL's own units: about one for each step.
	maxCost   = 100_000
	maxLength = 4096
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable(objectVariable, cel.MapType(cel.StringType, cel.DynType)),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), ext.Strings(),
		cel.ParserExpressionSizeLimit(maxLength),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	)
})

// condition is a rule's when.
type condition struct{ program cel.Program }

// compileCondition returns nil for a rule without one.
func compileCondition(settings config.Rule) (*condition, error) {
	if settings.When == "" {
		return nil, nil
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(settings.When)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("at column %d: %s", first.Location.Column()+1, strings.TrimSuffix(first.Message, " (in container '')"))
	}
	if result := checked.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("gives a %s, and must give true or false", result)
	}
	if !readsObject(checked) && !settings.All {
		return nil, errors.New("does not look at the object, so it matches all or none: change it, or say all: true")
	}
	program, err := env.Program(checked, cel.CostLimit(maxCost), cel.EvalOptions(cel.OptOptimize))
	return &condition{program}, err
}

func readsObject(checked *cel.Ast) bool {
	for _, reference := range checked.NativeRep().ReferenceMap() {
		if reference.Name == objectVariable {
			return true
		}
	}
	return false
}

func (c *condition) holds(object *unstructured.Unstructured) (bool, error) {
	value, _, err := c.program.Eval(map[string]any{objectVariable: object.Object})
	if err != nil {
		return false, err
	}
	holds, isBool := value.Value().(bool)
	if !isBool {
		return false, fmt.Errorf("the result is a %s, and not true or false", value.Type().TypeName())
	}
	return holds, nil
}

// asUnstructured returns an object as kubectl get -o json shows it: without managedFields, which would be most of the work.
func asUnstructured(apiVersion, kind string, object metav1.Object) (*unstructured.Unstructured, error) {
	if whole, isUnstructured := object.(*unstructured.Unstructured); isUnstructured {
		whole.SetManagedFields(nil)
		return whole, nil
	}
	defer object.SetManagedFields(object.GetManagedFields())
	object.SetManagedFields(nil)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	whole := &unstructured.Unstructured{Object: content}
	// A typed client drops these.
	whole.SetAPIVersion(apiVersion)
	whole.SetKind(kind)
	return whole, err
}
