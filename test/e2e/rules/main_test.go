//go:build e2e

// Package rules tests the controller's rules, plan and why on a real API server.
package rules

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/sweepd/sweepd/gc/controller"
	"github.com/sweepd/sweepd/test/batch"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

const waitLimit = 90 * time.Second

func TestMain(m *testing.M) {
	cluster.Enter("")
	os.Exit(m.Run())
}

// world makes objects, and runs the built controller outside the cluster.
type world struct {
	*testing.T
	api kubernetes.Interface
}

func newWorld(t *testing.T) world { return world{t, batch.Client(t)} }

// meta reads NAMESPACE/NAME. Of the pairs KEY=VALUE, those with a slash in the key are annotations, and the rest labels.
func meta(name string, pairs ...string) metav1.ObjectMeta {
	var m metav1.ObjectMeta
	m.Namespace, m.Name, _ = strings.Cut(name, "/")
	for _, pair := range pairs {
		if key, value, _ := strings.Cut(pair, "="); strings.Contains(key, "/") {
			metav1.SetMetaDataAnnotation(&m, key, value)
		} else {
			metav1.SetMetaDataLabel(&m, key, value)
		}
	}
	return m
}

// namespace also makes the service account that pods need, rather than wait for Kubernetes to.
func (w world) namespace(name string, pairs ...string) {
	w.Helper()
	_, err := w.api.CoreV1().Namespaces().Create(w.Context(), &corev1.Namespace{ObjectMeta: meta("/"+name, pairs...)}, metav1.CreateOptions{})
	program.Must(w, err)
	// Kubernetes may be first.
	_, _ = w.api.CoreV1().ServiceAccounts(name).Create(w.Context(), &corev1.ServiceAccount{ObjectMeta: meta(name + "/default")}, metav1.CreateOptions{})
}

func (w world) secret(m metav1.ObjectMeta) {
	w.Helper()
	_, err := w.api.CoreV1().Secrets(m.Namespace).Create(w.Context(), &corev1.Secret{ObjectMeta: m}, metav1.CreateOptions{})
	program.Must(w, err)
}

// job makes one without pods that is succeeded, failed or running.
func (w world) job(m metav1.ObjectMeta, state string, at time.Time) *batchv1.Job {
	w.Helper()
	job := batch.Job("", "", "true")
	job.ObjectMeta, job.Spec.ManagedBy = m, new("example.com/test")
	jobs := w.api.BatchV1().Jobs(m.Namespace)
	if state == "succeeded" {
		program.Must(w, batch.CreateSucceeded(w.api, job, at))
		job, err := jobs.Get(w.Context(), m.Name, metav1.GetOptions{})
		program.Must(w, err)
		return job
	}
	job, err := jobs.Create(w.Context(), job, metav1.CreateOptions{})
	program.Must(w, err)
	if state == "failed" {
		job.Status.StartTime = new(metav1.NewTime(at))
		for _, kind := range []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed} {
			job.Status.Conditions = append(job.Status.Conditions,
				batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(at)})
		}
		_, err = jobs.UpdateStatus(w.Context(), job, metav1.UpdateOptions{})
		program.Must(w, err)
	}
	return job
}

// pod makes one that no scheduler takes, and so no kubelet contradicts its state.
func (w world) pod(m metav1.ObjectMeta, state string, volumes ...corev1.Volume) {
	w.Helper()
	pod := &corev1.Pod{ObjectMeta: m, Spec: batch.Job("", "", "true").Spec.Template.Spec}
	pod.Spec.SchedulerName, pod.Spec.Volumes = "none", volumes
	pods := w.api.CoreV1().Pods(m.Namespace)
	pod, err := pods.Create(w.Context(), pod, metav1.CreateOptions{})
	program.Must(w, err)
	pod.Status = map[string]corev1.PodStatus{
		"pending": {Phase: corev1.PodPending}, "running": {Phase: corev1.PodRunning}, "succeeded": {Phase: corev1.PodSucceeded},
		"failed": {Phase: corev1.PodFailed}, "evicted": {Phase: corev1.PodFailed, Reason: "Evicted"},
	}[state]
	pod.Status.QOSClass = corev1.PodQOSBestEffort
	_, err = pods.UpdateStatus(w.Context(), pod, metav1.UpdateOptions{})
	program.Must(w, err)
}

// nextSecond waits until a new object gets a later creation time than all before it.
func nextSecond() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }

func (w world) file(settings string) string {
	path := filepath.Join(w.TempDir(), "controller.yaml")
	program.Must(w, os.WriteFile(path, []byte(settings), 0o600))
	return path
}

func (w world) controller(args ...string) string {
	w.Helper()
	return program.Run(w, program.Build(w, "cmd/sweepd-controller"), args...)
}

func (w world) parsePlan(output string) (p controller.Plan) {
	w.Helper()
	program.Must(w, json.Unmarshal([]byte(output), &p))
	return p
}

func (w world) mustContain(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// events returns the messages of the Events with a reason, by KIND NAMESPACE/NAME.
func (w world) events(reason string) map[string]string {
	w.Helper()
	list, err := w.api.CoreV1().Events("").List(w.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
	program.Must(w, err)
	messages := map[string]string{}
	for _, event := range list.Items {
		about := event.InvolvedObject
		messages[about.Kind+" "+about.Namespace+"/"+about.Name] = event.Message
	}
	return messages
}

// awaitDeleted waits until a rule has deleted an object, given as KIND NAMESPACE/NAME.
func (w world) awaitDeleted(object, rule string) {
	w.Helper()
	program.Eventually(w, waitLimit, func() error {
		switch message := w.events("DeletedByRule")[object]; {
		case message == "":
			return errors.New("no rule has deleted " + object)
		case !strings.HasPrefix(message, "By rule "+rule+":"):
			w.Errorf("%s: want rule %s, got %q", object, rule, message)
		}
		return nil
	})
}

// exists takes KIND NAMESPACE/NAME.
func (w world) exists(object string) bool {
	w.Helper()
	var kind, name string
	_, err := fmt.Sscan(object, &kind, &name)
	program.Must(w, err)
	m := meta(name)
	const template = "--output=jsonpath={.metadata.name}{.metadata.deletionTimestamp}"
	return cluster.Kubectl(w, "get", kind, m.Name, "--namespace="+m.Namespace, "--ignore-not-found", template) == m.Name
}

func (w world) mustStay(objects ...string) {
	w.Helper()
	for _, object := range objects {
		if !w.exists(object) {
			w.Errorf("%s was deleted", object)
		}
	}
}
