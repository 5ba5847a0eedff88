package cleanupjob

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/internal/config"
)

var noon = time.Date(2031, 5, 6, 12, 0, 0, 0, time.UTC)

func optionsOf(pairs ...string) (jobOptions, error) {
	annotations := map[string]string{"x.test/on-delete-job": "scripts/run.sh"}
	for pair := range slices.Chunk(pairs, 2) {
		annotations["x.test/"+pair[0]] = pair[1]
	}
	return readJobOptions("x.test", annotations, "busybox")
}

func TestJobOptions(t *testing.T) {
	want := jobOptions{configMap: "scripts", scriptKey: "run.sh", serviceAccount: "default", image: "busybox", wait: true, keep: true, timeout: 5 * time.Minute, ttlSeconds: 300, backoffLimit: 3}
	if got, err := optionsOf(); err != nil || got != want {
		t.Errorf("defaults: %+v, %v", got, err)
	}
	want.timeout, want.ttlSeconds, want.backoffLimit = time.Hour, 600, 0
	got, err := optionsOf(keyFailurePolicy, " keep", keyWait, "False", keyTimeout, "1H", keyJobTTL, "10m", keyBackoffLimit, "0")
	if err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	for name, values := range map[string][]string{
		KeyScript:         {"", "scripts", "scripts/", "other/scripts/run.sh", "../run.sh"},
		keyServiceAccount: {"kube-system/admin", "system:admin"},
		keyImage:          {"a b", "tools/../evil"},
		keyWait:           {"maybe"},
		keyTimeout:        {"300", "0s", "5M"},
		keyJobTTL:         {"-1", "soon", "4294967296"},
		keyBackoffLimit:   {"-1", "1.5"},
		keyFailurePolicy:  {"Kep"},
	} {
		for _, value := range values {
			got, err := optionsOf(name, value)
			if err == nil || !strings.HasPrefix(err.Error(), name+":") || !got.keep {
				t.Errorf("%s: %q gave %+v, %v", name, value, got, err)
			}
		}
	}
}

func TestAnObjectStaysUntilItsJobHasSucceededUnlessItSaysOtherwise(t *testing.T) {
	unsuccessful := []outcome{notStarted, failed, timedOut, lost}
	for _, c := range []struct {
		policy, wait string
		staysFor     []outcome
	}{
		{"", "", append([]outcome{pending}, unsuccessful...)},
		{"", "true", append([]outcome{pending}, unsuccessful...)},
		{"", "false", unsuccessful},
		{"Keep", "false", append([]outcome{pending}, unsuccessful...)},
		{"Ignor", "false", append([]outcome{pending}, unsuccessful...)},
		{"Ignore", "true", []outcome{pending}},
		{"Ignore", "", nil},
	} {
		options, _ := optionsOf(keyFailurePolicy, c.policy, keyWait, c.wait)
		for _, how := range append([]outcome{pending, completed}, unsuccessful...) {
			if got := (record{result: result{Outcome: how}}).holds(options); got != slices.Contains(c.staysFor, how) {
				t.Errorf("with the policy %q, job-wait %q and the outcome %q, it stays: %t", c.policy, c.wait, how, got)
			}
		}
	}
}

func TestConsent(t *testing.T) {
	meta := func(consent string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Annotations: map[string]string{consentKey: consent}}
	}
	script := func(consent, text string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: meta(consent), Data: map[string]string{"run.sh": text}}
	}
	good, willing, unwilling := script("true", "date"), &corev1.ServiceAccount{ObjectMeta: meta("true")}, &corev1.ServiceAccount{ObjectMeta: meta("false")}
	for _, c := range []struct {
		name    string
		script  *corev1.ConfigMap
		account *corev1.ServiceAccount
		token   bool
		problem string
	}{
		{"default", good, unwilling, false, ""},
		{"default", good, nil, false, ""},
		{"default", good, willing, true, ""},
		{"backup", good, willing, true, ""},
		{"backup", good, unwilling, false, "service account ns/backup lacks"},
		{"backup", good, nil, false, "service account ns/backup does not exist"},
		{"default", nil, willing, false, "ConfigMap ns/scripts does not exist"},
		{"default", script("", "date"), willing, false, "ConfigMap ns/scripts lacks"},
		{"default", script("true", "\n"), willing, false, "no script under data.run.sh"},
		{"default", script("true", strings.Repeat("#", maxScriptSize+1)), willing, false, "larger than"},
	} {
		options, _ := optionsOf(keyServiceAccount, c.name)
		got, err := checkConsent(options, "ns", c.script, c.account)
		if got.token != c.token || (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
			t.Errorf("want token %t and problem %q, got %+v, %v", c.token, c.problem, got.token, err)
		}
	}
}

func TestAllowedImages(t *testing.T) {
	cfg := config.CleanupJobs{DefaultImage: "busybox:1", AllowedImages: []string{"r.test/tools/*", "*.corp.test/**", "aws:2.*", "["}}
	for image, want := range map[string]bool{
		"busybox:1": true, "busybox:2": false, "aws:2.1": true, "evil.test/aws:2.1": false,
		"r.test/tools/kubectl:1": true, "r.test/tools/deep/kubectl": false, "r.test/tools-evil/x": false,
		"eu.corp.test/a/b/c@sha256:00": true, "evil.test/eu.corp.test/a": false, "eu.corp.test.evil.test/a": false, "eu.corp.test": false,
	} {
		if err := checkImage(cfg, image); (err == nil) != want {
			t.Errorf("%s: %v", image, err)
		}
	}
	if err := checkImage(config.CleanupJobs{AllowedImages: []string{"*"}}, "any.test/thing:1"); err != nil {
		t.Error(err)
	}
}

func annotationsSeenBy(t *testing.T, kind string, annotations map[string]string) (seen map[string]string, omitted []string) {
	t.Helper()
	variables, omitted := environment(Request{Object: &metav1.PartialObjectMetadata{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}, ObjectMeta: metav1.ObjectMeta{Annotations: annotations},
	}})
	text := strings.ReplaceAll(variables[len(variables)-1].Value, "$$", "$")
	if err := json.Unmarshal([]byte(text), &seen); err != nil || len("OBJECT_ANNOTATIONS=")+len(text) >= 128<<10 {
		t.Fatalf("%d bytes: %v", len(text), err)
	}
	return seen, omitted
}

func TestASecretsDataNeverReachesTheScript(t *testing.T) {
	annotations := map[string]string{
		"kubectl.kubernetes.io/last-applied-configuration": `{"stringData":{"password":"x"}}`,
		"objectset.rio.cattle.io/applied":                  "H4sIAAAA",
		"openshift.io/token-secret.value":                  "eyJh",
		"x.test/json":                                      `{"kind":"Secret","data":{"password":"eA=="}}`,
		"x.test/quoted":                                    `{"copy":"{\"data\":{}}"}`,
		"x.test/yaml":                                      "kind: Secret\nstringData:\n  password: x",
		"owner":                                            "the data team",
	}
	if seen, _ := annotationsSeenBy(t, "Secret", annotations); len(seen) != 1 || seen["owner"] == "" {
		t.Errorf("a Secret's script sees %v", seen)
	}
	if seen, _ := annotationsSeenBy(t, "ConfigMap", annotations); len(seen) != 7 {
		t.Errorf("a ConfigMap's script sees only %v", seen)
	}
}

func TestOnlyWhatCannotFitIsLeftOut(t *testing.T) {
	seen, omitted := annotationsSeenBy(t, "ConfigMap", map[string]string{
		"grows-in-json": strings.Repeat("\x01", 30<<10), "large": strings.Repeat("$", 100<<10), "small": "x",
	})
	if !slices.Equal(omitted, []string{"grows-in-json"}) || len(seen["large"]) != 100<<10 || seen["small"] != "x" {
		t.Errorf("left out %v, kept %d", omitted, len(seen))
	}
}

func TestJobNamesAreValidAndDiffer(t *testing.T) {
	names := map[string]bool{}
	for _, name := range []string{"web", "system:Viewer", strings.Repeat("a.", 126), "ü"} {
		for _, s := range []subject{{UID: "1", ExpiredAt: "a"}, {UID: "1", ExpiredAt: "b"}, {UID: "2", ExpiredAt: "a"}} {
			s.Name = name
			if problems := validation.IsDNS1123Label(s.jobName()); len(problems) > 0 || names[s.jobName()] {
				t.Errorf("%s is invalid or repeated: %v", s.jobName(), problems)
			}
			names[s.jobName()] = true
		}
	}
}

func TestARecordCountsOnlyForItsObjectAndExpiry(t *testing.T) {
	object, expiredAt := gc.Object{Name: "web", UID: "1"}, noon.Format(time.RFC3339)
	r := record{Job: subjectOf("", object, expiredAt).jobName(), ExpiredAt: expiredAt, At: noon.Add(time.Second)}
	text := r.String()
	for name, c := range map[string]struct {
		got  *record
		want bool
	}{
		"the same":              {readRecord(text, object, noon), true},
		"a ttl shortened after": {readRecord(text, object, noon.Add(-time.Hour)), true},
		"a later expiry":        {readRecord(text, object, noon.Add(time.Hour)), false},
		"a copy of the object":  {readRecord(text, gc.Object{Name: "web", UID: "2"}, noon), false},
		"another's Job":         {readRecord(strings.Replace(text, r.Job, "payroll", 1), object, noon), false},
		"junk":                  {readRecord("done", object, noon), false},
	} {
		if (c.got != nil) != c.want {
			t.Errorf("%s: %+v", name, c.got)
		}
	}
}

func TestReadJob(t *testing.T) {
	build := func(objectNamespace, namespace string, conditions ...batchv1.JobCondition) *batchv1.Job {
		job := newJob(subject{Namespace: objectNamespace, Name: "web", UID: "1"}, jobOptions{}, grant{}, nil)
		job.Namespace, job.Annotations[deadlineKey], job.Status.Conditions = namespace, noon.Format(time.RFC3339), conditions
		return job
	}
	if readJob(build("victim", "mine"), "home") != nil || readJob(build("", "mine"), "home") != nil || readJob(&batchv1.Job{}, "home") != nil {
		t.Error("a Job was believed about an object outside its namespace")
	}
	for _, c := range []struct {
		kind   batchv1.JobConditionType
		reason string
		now    time.Duration
		want   outcome
	}{
		{batchv1.JobComplete, "", time.Hour, completed},
		{batchv1.JobFailed, batchv1.JobReasonBackoffLimitExceeded, -1, failed},
		{batchv1.JobFailed, batchv1.JobReasonDeadlineExceeded, -1, timedOut},
		{batchv1.JobFailureTarget, batchv1.JobReasonDeadlineExceeded, -1, timedOut},
		{batchv1.JobFailureTarget, batchv1.JobReasonBackoffLimitExceeded, -1, pending},
		{batchv1.JobSuccessCriteriaMet, "", -1, pending},
		{batchv1.JobSuspended, "", 0, timedOut},
	} {
		job := readJob(build("", "home", batchv1.JobCondition{Type: c.kind, Reason: c.reason, Status: corev1.ConditionTrue}), "home")
		if got := job.resultAt(noon.Add(c.now)); got.Outcome != c.want {
			t.Errorf("%s (%s): %q, want %q", c.kind, c.reason, got.Outcome, c.want)
		}
	}
}
