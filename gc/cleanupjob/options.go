package cleanupjob

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sweepd/sweepd/internal/config/units"
)

// KeyScript is the annotation that asks for a cleanup Job, without its prefix.
const KeyScript = "on-delete-job"

// The annotations that shape a cleanup Job, without their prefix.
const (
	keyServiceAccount = "job-service-account"
	keyImage          = "job-image"
	keyWait           = "job-wait"
	keyTimeout        = "job-timeout"
	keyJobTTL         = "job-ttl"
	keyBackoffLimit   = "job-backoff-limit"
	keyFailurePolicy  = "job-failure-policy"
)

const (
	defaultServiceAccount = "default"
	defaultTimeout        = 5 * time.Minute
)

// jobOptions are what an object asks of its cleanup Job.
type jobOptions struct {
	configMap, scriptKey  string
	serviceAccount, image string
	// wait keeps the object until the Job ends; keep keeps it if the Job did not start or did not succeed.
	wait, keep   bool
	timeout      time.Duration
	ttlSeconds   int32
	backoffLimit int32
}

// imageReference is loose: it only rules out what could slip past a pattern of allowed images.
var imageReference = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:@-]*(/[A-Za-z0-9][A-Za-z0-9._:@-]*)*$`)

// readJobOptions names every bad option in its error. Even then, wait, keep and timeout are to be obeyed.
func readJobOptions(prefix string, annotations map[string]string, defaultImage string) (jobOptions, error) {
	value := func(name string) string { return strings.TrimSpace(annotations[prefix+"/"+name]) }
	var problems []string
	check := func(name string, ok bool, want string) {
		if !ok {
			problems = append(problems, fmt.Sprintf("%s: %.64q is not %s", name, value(name), want))
		}
	}
	o := jobOptions{
		serviceAccount: cmp.Or(value(keyServiceAccount), defaultServiceAccount),
		image:          cmp.Or(value(keyImage), defaultImage),
	}

	o.configMap, o.scriptKey, _ = strings.Cut(value(KeyScript), "/")
	check(KeyScript, isName(o.configMap) && len(validation.IsConfigMapKey(o.scriptKey)) == 0, "CONFIGMAP/KEY")
	check(keyServiceAccount, isName(o.serviceAccount), "the name of a service account")
	check(keyImage, len(o.image) <= 512 && imageReference.MatchString(o.image), "an image")

	// A policy that cannot be read may have meant Keep.
	policy := strings.ToLower(value(keyFailurePolicy))
	o.keep = policy != "ignore"
	check(keyFailurePolicy, policy == "" || policy == "ignore" || policy == "keep", "Ignore or Keep")

	// job-wait overrides the default policy, but not a Keep that is written out.
	wait, err := units.ParseSwitch(cmp.Or(value(keyWait), strconv.FormatBool(o.keep)))
	o.wait = wait || o.keep && policy != ""
	check(keyWait, err == nil, "true or false")

	timeout, err := units.ParseTTL(cmp.Or(value(keyTimeout), defaultTimeout.String()))
	if o.timeout = cmp.Or(timeout.Std(), defaultTimeout); err != nil {
		problems = append(problems, keyTimeout+": "+err.Error())
	}

	var ok bool
	o.ttlSeconds, ok = parseSeconds(cmp.Or(value(keyJobTTL), "300"))
	check(keyJobTTL, ok, "a number of seconds, or a duration like 10m")

	limit, err := strconv.ParseInt(cmp.Or(value(keyBackoffLimit), "3"), 10, 32)
	o.backoffLimit = int32(limit)
	check(keyBackoffLimit, err == nil && limit >= 0, "a whole number from 0 up")

	if len(problems) > 0 {
		return o, errors.New(strings.Join(problems, "; "))
	}
	return o, nil
}

func isName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }

func parseSeconds(text string) (int32, bool) {
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		var span units.Duration
		span, err = units.ParseDuration(text)
		seconds = wholeSeconds(span.Std())
	}
	return int32(seconds), err == nil && seconds >= 0 && seconds <= math.MaxInt32
}

func wholeSeconds(d time.Duration) int64 { return int64(math.Ceil(d.Seconds())) }
