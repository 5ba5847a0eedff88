package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/sweepd/sweepd/test/batch"
	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

const jobTTL = 24 * time.Hour

// benchObjects gives the controller 50,000 objects to watch, or BENCH_OBJECTS of
// them, and measures its memory and how late new objects expire.
func benchObjects(t program.T) {
	count := countFrom(t, "BENCH_OBJECTS", 50000)
	api := batch.Client(t)
	chart.LoadImage(t)
	createWatched(t, api, count, "sweepd.io/ttl")

	chart.Install(t, fmt.Sprintf(controllerValues, "{finishedJobs: {ttlAfterSucceeded: "+jobTTL.String()+"}, expiry: {resources: [configmaps]}}"))
	controller := chart.Pods(t, chart.Controller)[0]
	controller.AwaitMetric(t, float64(count), "sweepd_cached_objects")
	leasing := probeExpiries(t, api, "leasing", func(int) bool { return controller.Metric(t, "sweepd_workqueue_depth") > 10 })
	pid := controller.PID(t)
	spent, since := program.UsageOf(t, pid).CPU, time.Now()
	settled := probeExpiries(t, api, "settled", func(round int) bool { return round < 100 })
	usage := program.UsageOf(t, pid)
	settledShare := (usage.CPU - spent).Seconds() / time.Since(since).Seconds()

	table("Objects watched", "Resident", "At most", "CPU in all", "CPU at ten expiries a second")
	row(fmt.Sprint(controller.Metric(t, "sweepd_cached_objects")), fmt.Sprintf("%.0f MiB", mib(usage.Resident)), fmt.Sprintf("%.0f MiB", mib(usage.PeakResident)),
		usage.CPU.Round(100*time.Millisecond).String(), fmt.Sprintf("%.1f%% of a core", 100*settledShare))
	latenessTable()
	leasing.row(fmt.Sprintf("While %d leases are first written", count/2))
	settled.row("After that")
	fmt.Println()
	atMost("Resident MiB at the peak", mib(usage.PeakResident), 150)
	atLeast("Least lateness in seconds", min(leasing.at(0), settled.at(0)).Seconds(), 0)
	atMost("Lateness in seconds at the 99th percentile, while leases are written", leasing.at(99).Seconds(), 1)
	atMost("The same after that", settled.at(99).Seconds(), 1)
}

// createWatched makes as many succeeded Jobs as ConfigMaps, which have the annotation with the value 24h.
func createWatched(t program.T, api kubernetes.Interface, count int, annotation string) {
	began := time.Now()
	cluster.Kubectl(t, "create", "namespace", "watched")
	createMany(t, count, func(i int) error {
		name := fmt.Sprint("preview-environment-", i)
		if i%2 == 0 {
			return batch.CreateSucceeded(api, batch.Job("watched", name, "true"), time.Now())
		}
		return createConfigMap(api, "watched", name, annotation, "24h")
	})
	t.Logf("created %d objects in %s", count, time.Since(began).Round(time.Second))
}

func createConfigMap(api kubernetes.Interface, namespace, name, key, value string) error {
	_, err := api.CoreV1().ConfigMaps(namespace).Create(context.Background(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": "checkout"}, Annotations: map[string]string{key: value}},
		Data:       map[string]string{"settings": strings.Repeat("key: value\n", 50)},
	}, metav1.CreateOptions{})
	return err
}

// probeExpiries makes a Job and a ConfigMap that are due in about three seconds,
// five times a second for as long as more says so, and returns how late each went.
func probeExpiries(t program.T, api kubernetes.Interface, namespace string, more func(round int) bool) (late lateness) {
	cluster.Kubectl(t, "create", "namespace", namespace)
	jobs := batch.Watch[*batchv1.Job](t, api.BatchV1().Jobs(namespace).Watch)
	configMaps := batch.Watch[*corev1.ConfigMap](t, api.CoreV1().ConfigMaps(namespace).Watch)
	dues, pace := map[string]time.Time{}, time.NewTicker(200*time.Millisecond)
	defer pace.Stop()
	for round := 0; round == 0 || more(round); round++ {
		name, due := fmt.Sprint("probe-", round), time.Now().Add(4*time.Second).Truncate(time.Second)
		program.Must(t, batch.CreateSucceeded(api, batch.Job(namespace, name, "true"), due.Add(-jobTTL)))
		program.Must(t, createConfigMap(api, namespace, name, "sweepd.io/expires", due.Format(time.RFC3339)))
		dues[name] = due
		<-pace.C
	}
	for name, due := range dues {
		late = append(late, jobs.Await(t, name).At.Sub(due), configMaps.Await(t, name).At.Sub(due))
	}
	return late
}
