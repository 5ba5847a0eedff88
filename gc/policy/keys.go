package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/internal/config/units"
)

const (
	ownPrefix       = "sweepd.io"
	collectKey      = "sweepd.io/collect"
	keepContentsKey = "sweepd.io/keep-contents"
	// agentKeyPrefix starts the annotations that the agent reads, and warns of itself.
	agentKeyPrefix = "sweepd.io/log-"
)

// place is where a key counts.
type place int

const (
	annotation place = 1 << iota
	label
)

func (p place) String() string {
	if p == label {
		return "label"
	}
	return "annotation"
}

// ownNames are under sweepd.io, whatever the prefix of leases.
var ownNames = map[string]place{
	"keep": annotation | label, "keep-contents": annotation | label, "collect": annotation,
	"retry-attempts": annotation, "retry-interval": annotation, "retry-until-success": annotation,
	"retry-state": annotation, "retry-attempt": label, "retry-of": label,
	"allow-cleanup-jobs": annotation, "cleanup-for": annotation | label,
	"cleanup-stage": annotation, "cleanup-deadline": annotation, "cleanup-script": annotation, "cleanup-ttl": annotation,
	"idle": annotation, "agent-config": annotation, "controller-config": annotation,
}

// leaseNames are annotations under the prefix of leases.
var leaseNames = []string{
	"ttl", "expires", "renew-on-change", "on-delete-job",
	"lease-start", "expire-at", "lease-status", "lease-held", "lease-grace", "lease-generation", "cleanup-job",
	"job-service-account", "job-image", "job-wait", "job-timeout", "job-ttl", "job-backoff-limit", "job-failure-policy",
}

// keys knows the labels and annotations that sweepd reads or writes.
type keys struct {
	leasePrefix        string
	ttlKey, expiresKey string
	places             map[string]place
	sorted             []string
}

func newKeys(leasePrefix string) keys {
	k := keys{
		leasePrefix: leasePrefix + "/", ttlKey: leasePrefix + "/ttl", expiresKey: leasePrefix + "/expires",
		places: map[string]place{},
	}
	for name, place := range ownNames {
		k.places[ownPrefix+"/"+name] = place
	}
	for _, name := range leaseNames {
		k.places[k.leasePrefix+name] = annotation
	}
	k.sorted = slices.Sorted(maps.Keys(k.places))
	return k
}

func (k keys) hasLease(meta metav1.Object) bool {
	_, hasTTL := meta.GetAnnotations()[k.ttlKey]
	_, hasExpires := meta.GetAnnotations()[k.expiresKey]
	return hasTTL || hasExpires
}

func (k keys) wantsCleanup(meta metav1.Object) bool {
	_, present := meta.GetAnnotations()[k.leasePrefix+"on-delete-job"]
	return present
}

// problems describes, in no order, each key that was meant for sweepd and does not work.
func (k keys) problems(meta metav1.Object, onNamespace bool) (problems []string) {
	check := func(found place, values map[string]string) {
		for key := range values {
			problem := k.problem(key, found)
			if key == keepContentsKey && !onNamespace {
				problem = "counts only on a namespace"
			}
			if problem != "" {
				problems = append(problems, fmt.Sprintf("the %s %s %s", found, key, problem))
			}
		}
	}
	check(annotation, meta.GetAnnotations())
	check(label, meta.GetLabels())
	if value, present := meta.GetAnnotations()[collectKey]; present {
		if _, err := units.ParseSwitch(value); err != nil {
			problems = append(problems, collectKey+": "+err.Error())
		}
	}
	return problems
}

func (k keys) problem(key string, found place) string {
	counts := k.places[key]
	if strings.HasPrefix(key, agentKeyPrefix) {
		counts = annotation
	}
	switch {
	case counts&found != 0:
		return ""
	case counts == annotation:
		return "counts only as an annotation"
	case !resemblesOurs(key) && !strings.HasPrefix(key, k.leasePrefix):
		return ""
	}
	domain, name, _ := strings.Cut(strings.ToLower(key), "/")
	ours := domain == "sweepd" || strings.HasPrefix(domain, "sweepd.") && strings.Count(domain, ".") == 1
	for _, meant := range k.sorted {
		_, meantName, _ := strings.Cut(meant, "/")
		if k.places[meant]&found != 0 && ours && name == meantName {
			return "is not known: did you mean " + meant
		}
	}
	if meant := k.nearest(key); meant != "" {
		return "is not known: did you mean " + meant
	}
	if ours {
		return "is not known"
	}
	return "" // Another program's, perhaps under the same prefix as the leases.
}

// nearest returns the known key that a typing mistake turns into key, or nothing.
func (k keys) nearest(key string) string {
	best, bestDistance := "", 3
	for _, meant := range k.sorted {
		distance := levenshtein.ComputeDistance(strings.ToLower(key), meant)
		// Under a shared prefix, url and tls are other words and not misspellings of ttl.
		otherWord := meant == k.ttlKey && distance == 2 && k.leasePrefix != ownPrefix+"/"
		if meant != key && distance < bestDistance && !otherWord {
			best, bestDistance = meant, distance
		}
	}
	return best
}

// resemblesOurs is a cheap first test, which any key within one typing mistake of sweepd passes.
func resemblesOurs(key string) bool {
	start := strings.ToLower(key[:min(len(key), len(ownPrefix))])
	return strings.HasPrefix(start, "sw") || strings.Contains(start, "pd")
}

// keepsContents reports whether a namespace has sweepd.io/keep-contents, however it is spelt.
func keepsContents(meta metav1.Object) bool {
	for _, values := range []map[string]string{meta.GetAnnotations(), meta.GetLabels()} {
		for key := range values {
			if !resemblesOurs(key) {
				continue
			}
			_, name, _ := strings.Cut(strings.ToLower(key), "/")
			if levenshtein.ComputeDistance(name, "keep-contents") <= 3 && gc.AsksToKeep(meta, key) {
				return true
			}
		}
	}
	return false
}
