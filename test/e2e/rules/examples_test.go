//go:build e2e

package rules

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/manual"
	"github.com/sweepd/sweepd/test/program"
)

const day = 24 * time.Hour

// manualsRules returns the examples of the manual, and those that stand beside other tools', as one YAML list.
func manualsRules(t *testing.T) (rules string) {
	_, examples, _ := strings.Cut(manual.Page(t, "rules.md"), "\n## Examples")
	for _, block := range regexp.MustCompile("(?s)```yaml\n(- .*?)```").FindAllStringSubmatch(examples+manual.Page(t, "comparison.md"), -1) {
		rules += block[1]
	}
	return rules
}

// expectedDeletion is the rule that is to delete an object, and how long after its creation.
type expectedDeletion struct {
	rule  string
	after time.Duration
}

func (w world) claim(namespace, name string) {
	cluster.Apply(w, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: `+namespace+`, name: `+name+`},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}`)
}

func (w world) deployment(namespace, name string, labels ...string) {
	cluster.Kubectl(w, "--namespace", namespace, "create", "deployment", name, "--image", cluster.Busybox, "--replicas=0")
	if len(labels) > 0 {
		cluster.Kubectl(w, append([]string{"--namespace", namespace, "label", "deployment", name}, labels...)...)
	}
}

// populate returns the objects that the examples delete, and those that they leave.
func (w world) populate() (going map[string]expectedDeletion, staying []string) {
	w.namespace("shop")
	w.namespace("audit")
	w.namespace("dev-1", "env=dev")
	w.namespace("preview-1")
	now, hook := time.Now(), "helm.sh/hook=post-install"
	for _, namespace := range []string{"shop", "audit"} {
		w.job(meta(namespace+"/passed"), "succeeded", now)
		w.job(meta(namespace+"/failed"), "failed", now)
	}
	w.job(meta("dev-1/hook", hook), "succeeded", now)
	w.job(meta("shop/hook", hook), "succeeded", now)
	w.job(meta("shop/leased", "sweepd.io/ttl=1y"), "succeeded", now)
	w.job(meta("kube-system/passed"), "succeeded", now)
	running, kept := w.job(meta("shop/running"), "running", now), w.job(meta("shop/kept", "sweepd.io/keep=true"), "failed", now)

	for _, state := range []string{"evicted", "failed", "pending", "running", "succeeded"} {
		w.pod(meta("shop/"+state), state)
	}
	driver, operator := meta("shop/driver", "spark-role=driver"), meta("shop/operators")
	driver.OwnerReferences = []metav1.OwnerReference{{APIVersion: "sparkoperator.k8s.io/v1beta2", Kind: "SparkApplication", Name: "a", UID: "a"}}
	operator.OwnerReferences = driver.OwnerReferences
	w.pod(driver, "succeeded")
	w.pod(operator, "failed")
	for _, job := range []metav1.Object{running, kept} {
		ofJob := meta("shop/of-" + job.GetName())
		ofJob.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: job.GetName(), UID: job.GetUID(), Controller: new(true)}}
		w.pod(ofJob, "failed")
	}

	for version := range 4 {
		if version == 1 {
			nextSecond()
		}
		w.configMap(fmt.Sprint("shop/web-", version), "web")
	}
	w.configMap("shop/db-0", "db")
	w.deployment("preview-1", "web")
	w.deployment("shop", "pr-12")
	w.deployment("shop", "spare", "canremove=true")
	w.deployment("shop", "web")
	w.claim("dev-1", "unused")
	w.claim("dev-1", "used")
	w.claim("dev-1", "monthly")
	cluster.Apply(w, `{apiVersion: batch/v1, kind: CronJob, metadata: {namespace: dev-1, name: monthly},
  spec: {schedule: "@monthly", suspend: true, jobTemplate: {spec: {template: {spec: {restartPolicy: Never,
    containers: [{name: main, image: none}], volumes: [{name: data, persistentVolumeClaim: {claimName: monthly}}]}}}}}}`)
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "used"}}
	w.pod(meta("dev-1/user"), "running", corev1.Volume{Name: "data", VolumeSource: source})

	return map[string]expectedDeletion{
			"Job dev-1/hook": {"hooks", 6 * time.Hour}, "Job shop/passed": {"succeeded-jobs", time.Hour}, "Job shop/failed": {"failed-jobs", 3 * day},
			"Job audit/passed": {"audit-succeeded", 30 * day}, "Job audit/failed": {"audit-failed", 30 * day},
			"Pod shop/evicted": {"evicted-pods", 10 * time.Minute}, "Pod shop/failed": {"failed-pods", 30 * day},
			"Pod shop/pending": {"stuck-pods", day}, "Pod shop/driver": {"spark-drivers", 2 * time.Hour},
			"Namespace /preview-1": {"previews", 7 * day}, "ConfigMap shop/web-0": {"old-configs", 0},
			"PersistentVolumeClaim dev-1/unused": {"unused-claims", 30 * day},
			"Deployment shop/pr-12":              {"pull-requests", 4 * time.Hour}, "Deployment shop/spare": {"small-deployments", 5 * time.Minute},
		}, []string{
			"Job shop/hook", "Job shop/leased", "Job shop/running", "Job shop/kept", "Job kube-system/passed",
			"Pod shop/running", "Pod shop/succeeded", "Pod shop/operators", "Pod shop/of-running", "Pod shop/of-kept",
			"ConfigMap shop/web-1", "ConfigMap shop/db-0", "Deployment shop/web", "PersistentVolumeClaim dev-1/used",
			"PersistentVolumeClaim dev-1/monthly",
		}
}

func (w world) configMap(name, app string) {
	m := meta(name, "versioned=true", "app="+app)
	_, err := w.api.CoreV1().ConfigMaps(m.Namespace).Create(w.Context(), &corev1.ConfigMap{ObjectMeta: m}, metav1.CreateOptions{})
	program.Must(w, err)
}

// The examples are planned as they are written, and then run from the chart with each TTL cut to two seconds.
func TestTheManualsExamples(t *testing.T) {
	w, began := newWorld(t), time.Now()
	going, staying := w.populate()
	settings := `
excludeNamespaces: [kube-system, brakes, "p[0-9]*"]
maxRuleDeletePercent: 0
finishedJobs: {ttlAfterSucceeded: 1d, ttlAfterFailed: 3d}
expiry: {resources: [jobs.batch]}
cleanupJobs: {enabled: false}
rules:
` + manualsRules(t)
	file := w.file(settings)

	planned := w.parsePlan(w.controller("plan", "--config", file, "-o", "json"))
	all := slices.Concat(planned.Delete, planned.Wait)
	for _, item := range all {
		name := item.Kind + " " + item.Namespace + "/" + item.Name
		want, created := going[name], item.Due.Add(-going[name].after)
		if name != "Job shop/leased" && (item.By != "rule/"+want.rule || created.Before(began.Add(-time.Second)) || created.After(planned.At.Add(time.Second))) {
			t.Errorf("%s is planned for %s by %s, want %+v", name, item.Due, item.By, want)
		}
	}
	if len(all) != len(going)+1 || len(planned.Delete) != 1 {
		t.Errorf("the plan has %d objects, of which %d are due, want %d and 1: %+v", len(all), len(planned.Delete), len(going)+1, all)
	}
	why := func(object, namespace string) string {
		return w.controller("why", object, "-n", namespace, "--config", file)
	}
	w.mustContain(why("job/failed", "shop"), "not due yet", "rule/failed-jobs", "namespaceSelector", "not among its namespaces", "not in its state, succeeded")
	w.mustContain(why("jobs.batch/passed", "kube-system"), "stays: its namespace is in excludeNamespaces")
	w.mustContain(why("Job/hook", "shop"), "stays: it has a GitOps or Helm marker", "includeManaged is off")
	w.mustContain(why("pvc/used", "dev-1"), "stays: a pod or a workload refers to it", "A pod refers to it")
	w.mustContain(why("pvc/monthly", "dev-1"), "A CronJob refers to it")
	w.mustContain(why("sa/default", "shop"), "no rule, lease or setting applies")

	quick := regexp.MustCompile(`ttl: \w+`).ReplaceAllString(settings, "ttl: 2s")
	chart.Install(t, "agent: {nodeSelector: {no-such: node}}\ncontroller:\n  enabled: true\n  config:"+strings.ReplaceAll(quick, "\n", "\n    "))
	defer chart.Uninstall(t) // Or it would undo the stamps of a later test's controller.
	for object, want := range going {
		w.awaitDeleted(object, want.rule)
	}
	w.mustStay(staying...)

	// What comes or changes later is seen too.
	nextSecond()
	for _, name := range []string{"shop/web-4", "shop/web-5", "shop/web-6"} {
		w.configMap(name, "web")
	}
	w.awaitDeleted("ConfigMap shop/web-3", "old-configs")
	cluster.Kubectl(t, "label", "namespace", "shop", "env=staging")
	w.awaitDeleted("Job shop/hook", "hooks")
	released := time.Now()
	cluster.Kubectl(t, "delete", "pod", "user", "--namespace=dev-1")
	w.awaitDeleted("PersistentVolumeClaim dev-1/used", "unused-claims")
	if unused := time.Since(released); unused < 2*time.Second {
		t.Errorf("the claim went %s after its pod", unused)
	}

	inPod := func(args ...string) string {
		return chart.Kubectl(t, append([]string{"exec", "deployment/sweepd-controller", "--", "sweepd-controller"}, args...)...)
	}
	w.mustContain(inPod("plan"), "shop/leased", "it is among the newest of its group", "Due now: 0.")
	w.mustContain(inPod("why", "job/passed", "-n", "shop"), "was deleted at", "By rule succeeded-jobs")
	plugin := program.Build(t, "cmd/kubectl-sweepd")
	w.mustContain(program.Run(t, plugin, "plan", "-n", "shop"), "shop/leased", "rule/old-configs", "Due now: 0.")
	w.mustContain(program.Run(t, plugin, "why", "cm", "web-6", "--namespace=shop"), "among the newest", "old-configs")
	w.checkAsDeveloper(plugin)
	w.mustContain(chart.Kubectl(t, "get", "configmap", "sweepd-controller-rules", "--output=yaml"), "unused-claims: v")
	if log := chart.Kubectl(t, "logs", "deployment/sweepd-controller"); strings.Contains(log, "level=ERROR") {
		t.Errorf("the controller met errors:\n%s", log)
	}
	w.checkABadUpgrade(plugin)
}

// checkABadUpgrade needs the manual's rules installed.
func (w world) checkABadUpgrade(plugin string) {
	const values = "controller: {config: {rules: [{name: typo, resource: pods, when: objekt.spec.hostPID, ttl: 1h}]}}"
	_, err := program.Try(values, "helm", "upgrade", chart.Release, chart.Dir(w), "--namespace", chart.Namespace, "--reuse-values", "--values", "-")
	w.mustContain(fmt.Sprint(err), "pre-upgrade hooks failed")
	_, err = program.Try("", plugin, "doctor")
	w.mustContain(fmt.Sprint(err), "failed its check", "rules[0].when: at column 1")

	chart.Kubectl(w, "delete", "pods", "--selector=app.kubernetes.io/component=controller")
	chart.Kubectl(w, "delete", "job", "sweepd-check")
	chart.AwaitRollout(w)
	w.job(meta("shop/after-restart"), "succeeded", time.Now())
	w.awaitDeleted("Job shop/after-restart", "succeeded-jobs")
}

// checkAsDeveloper asks as a user who has a role in the namespace shop, and nowhere else.
func (w world) checkAsDeveloper(plugin string) {
	cluster.Kubectl(w, "--namespace=shop", "create", "rolebinding", "developer", "--clusterrole=view", "--user=developer")
	ask := func(args ...string) (string, error) {
		return program.Try("", plugin, append(args, "--as=developer")...)
	}
	for question, want := range map[string]string{
		"plan -n shop": "shop/leased", "why cm/web-6 -n shop": "among the newest", "why job/passed -n shop": "By rule succeeded-jobs",
		"why ns/shop": "no rule matches it",
	} {
		program.Eventually(w, waitLimit, func() error {
			answer, err := ask(strings.Fields(question)...)
			if err != nil || !strings.Contains(answer, want) {
				return fmt.Errorf("%s: no %q in %q: %w", question, want, answer, err)
			}
			return nil
		})
	}
	if answer, err := ask("plan", "-n", "audit"); err == nil || !strings.Contains(err.Error(), "forbidden") {
		w.Errorf("the plan of another namespace is %q: %v", answer, err)
	}
}

func TestAnIdleCountOutlivesARestartAndEndsWithAUse(t *testing.T) {
	w := newWorld(t)
	w.namespace("idle")
	w.claim("idle", "data")
	awaitStamp := func(resource, name string, good func(since string) bool) (since string) {
		t.Helper()
		program.Eventually(t, waitLimit, func() error {
			stamp := cluster.Kubectl(t, "get", resource, name, "--namespace=idle", `--output=jsonpath={.metadata.annotations.sweepd\.io/idle}`)
			if since, _, _ = strings.Cut(stamp, "/"); !good(since) {
				return errors.New("the stamp is " + stamp)
			}
			return nil
		})
		return since
	}
	isSet := func(since string) bool { return since != "" }
	_, file := w.start(`{name: claims, resource: persistentvolumeclaims, namespaces: [idle], state: unused, ttl: 30d},
  {name: spaces, resource: namespaces, namespaces: [idle], state: idle, ttl: 1w}`)
	unused, idle := awaitStamp("pvc", "data", isSet), awaitStamp("namespace", "idle", isSet)
	nextSecond()
	nextSecond()
	// why starts afresh, as a restarted controller does.
	w.mustContain(w.controller("why", "pvc/data", "-n", "idle", "--config", file), "unused since "+unused)

	w.deployment("idle", "web")
	awaitStamp("namespace", "idle", func(since string) bool { return since > idle })
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
	w.pod(meta("idle/user"), "succeeded", corev1.Volume{Name: "data", VolumeSource: source})
	awaitStamp("pvc", "data", func(since string) bool { return since == "" })
	cluster.Kubectl(t, "delete", "pod", "user", "--namespace=idle")
	awaitStamp("pvc", "data", func(since string) bool { return since > unused })
}
