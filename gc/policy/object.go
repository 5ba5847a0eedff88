package policy

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/internal/config/units"
)

// Object is an API object, with what its labels and annotations ask of sweepd.
type Object struct {
	gc.Object
	// BadKeys says what is wrong with its labels and annotations. It is empty if nothing is.
	BadKeys string
	// OptsIn is set if the object asks for the rules and defaults although an owner or a tool manages it.
	OptsIn bool

	optsOut, keepsContents, hasLease, podsHaveLease, wantsCleanup bool
	// trials is nil if no rule has a say.
	trials *trials
}

// Read returns what the policy needs of an object, and warns of its bad keys. The result holds on to none of its maps.
func (p *Policy) Read(resource apicache.Resource, meta metav1.Object) Object {
	o := Object{
		Object:        gc.ObjectOf(resource.APIVersion, resource.Kind, meta),
		OptsIn:        OptsIn(meta),
		optsOut:       optsOut(meta),
		keepsContents: isNamespace(resource) && keepsContents(meta),
		hasLease:      p.keys.hasLease(meta),
		wantsCleanup:  p.keys.wantsCleanup(meta),
	}
	name := resource.GroupResource().String()
	o.trials = tryRules(p.candidates(name), name, o.Object, meta, o.OptsIn)
	problems := p.keys.problems(meta, isNamespace(resource))
	if o.hasLease && !slices.Contains(p.expiring, name) {
		problems = append(problems, "its lease cannot end, since expiry.resources lacks "+name)
	}
	// A Job's pods go with it, so what their template asks for counts too.
	if job, isJob := meta.(*batchv1.Job); isJob {
		template := &job.Spec.Template
		o.Keep = o.Keep || gc.ObjectOf("v1", "Pod", template).Keep
		o.optsOut = o.optsOut || optsOut(template)
		o.wantsCleanup = o.wantsCleanup || p.keys.wantsCleanup(template)
		o.podsHaveLease = p.keys.hasLease(template)
		for _, problem := range p.keys.problems(template, false) {
			problems = append(problems, "in the pod template, "+problem)
		}
	}
	if len(problems) > 0 {
		slices.Sort(problems)
		o.BadKeys = clip.Message(strings.Join(problems, "; "))
		p.warner.warn(o)
	}
	return o
}

// OptsIn reports whether an object or a template has sweepd.io/collect set to true.
func OptsIn(meta metav1.Object) bool {
	value, present := meta.GetAnnotations()[collectKey]
	if !present {
		return false
	}
	on, _ := units.ParseSwitch(value) // Read reports a bad value.
	return on
}

func optsOut(meta metav1.Object) bool {
	_, present := meta.GetAnnotations()[collectKey]
	return present && !OptsIn(meta)
}

func isNamespace(resource apicache.Resource) bool {
	return resource.APIVersion == "v1" && resource.Kind == "Namespace"
}
