package jobs

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
)

var (
	noon      = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	noonSlot  = Slot(noon.Unix() / 60)
	ofCronJob = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "CronJob", Name: "owner", UID: "u1"}}
)

func objectOf(meta metav1.Object) policy.Object {
	return policy.Object{Object: gc.ObjectOf("batch/v1", "", meta)}
}

func jobOf(whole *batchv1.Job) *Job { return trimJob(objectOf(whole), whole) }

// world is a CronJob whose regular run has just started, and a controller that can crash.
type world struct {
	cron *batchv1.CronJob
	jobs map[string]*batchv1.Job
	now  time.Time
	// index is nil while the controller is down.
	index   *runIndex
	started []int
}

func newWorld(annotations map[string]string) *world {
	w := &world{now: noon, jobs: map[string]*batchv1.Job{}, cron: &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "owner", UID: "u1", Annotations: annotations}}}
	w.restart()
	w.schedule()
	return w
}

func (w *world) schedule() {
	name := runName("owner", Slot(w.now.Unix()/60), 0)
	w.cron.Status.LastScheduleTime, w.cron.Status.Active = new(metav1.NewTime(w.now)), []corev1.ObjectReference{{Name: name}}
	w.put(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: ofCronJob}})
}

func (w *world) restart() {
	w.index = &runIndex{byCronJob: map[apicache.Key]map[string]seenJob{}}
	for _, whole := range w.jobs {
		w.put(whole)
	}
}

func (w *world) put(whole *batchv1.Job) {
	if w.jobs[whole.Name] = whole; w.index != nil {
		w.index.update(nil, jobOf(whole), true)
	}
}

func (w *world) remove(name string) {
	if w.index != nil {
		w.index.update(jobOf(w.jobs[name]), nil, true)
	}
	delete(w.jobs, name)
	w.cron.Status.Active = nil
}

// end finishes an attempt if it runs, as Kubernetes' controllers would.
func (w *world) end(attempt int, passes bool) {
	whole := w.jobs[runName("owner", noonSlot, attempt)]
	if whole == nil || len(whole.Status.Conditions) > 0 {
		return
	}
	kind := map[bool]batchv1.JobConditionType{true: batchv1.JobComplete, false: batchv1.JobFailed}[passes]
	whole.Status.Conditions = []batchv1.JobCondition{
		{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.now)},
	}
	w.put(whole)
	if attempt > 0 {
		return
	}
	if w.cron.Status.Active = nil; passes {
		w.cron.Status.LastSuccessfulTime = new(metav1.NewTime(w.now))
	}
	if w.view().history[jobOf(whole).Outcome] == 0 {
		w.remove(whole.Name)
	}
}

func (w *world) view() *cronJob { return trimCronJob(objectOf(w.cron), w.cron, 10) }

// work does what the retrier does with one key.
func (w *world) work() {
	if w.index == nil {
		return
	}
	c := w.view()
	jobs := w.index.of(apicache.Key{Name: "owner"}, c)
	if next := nextStep(c, jobs, w.now); next.record != nil {
		state, _ := json.Marshal(next.record)
		w.cron.Annotations[stateKey] = string(state)
	} else if next.start > 0 && !w.now.Before(next.due) {
		w.started = append(w.started, next.start)
		w.put(retryJob(w.cron, c.slot, next.start))
	}
	for j, verdict := range retryVerdicts(c, jobs, w.now) {
		if verdict.Delete {
			w.remove(j.Name)
		}
	}
}

// settle works until nothing is left to do within a minute.
func (w *world) settle() {
	for range 6 {
		w.now = w.now.Add(20 * time.Second)
		w.work()
	}
}

func TestNoRunIsDoubledOrLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		passes := rapid.SliceOfN(rapid.Bool(), 2, 5).Draw(t, "passes")
		untilSuccess := rapid.Bool().Draw(t, "untilSuccess")
		w := newWorld(map[string]string{attemptsKey: fmt.Sprint(len(passes) - 1), untilSuccessKey: fmt.Sprint(untilSuccess)})
		limits := rapid.SliceOfN(rapid.Int32Range(0, 1), 2, 2).Draw(t, "limits")
		w.cron.Spec.FailedJobsHistoryLimit, w.cron.Spec.SuccessfulJobsHistoryLimit = &limits[0], &limits[1]
		endAll := func() {
			for attempt, pass := range passes {
				w.end(attempt, pass)
			}
		}
		actions := []func(){w.work, w.work, w.work, endAll, w.restart, func() { w.index = nil }, func() { w.now = w.now.Add(time.Minute) }}
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(actions)-1), 20, 100).Draw(t, "actions") {
			actions[i]()
		}
		w.restart()
		for range passes {
			endAll()
			w.settle()
		}

		var want []int
		for attempt := 1; attempt < len(passes) && !passes[0] && (!untilSuccess || !passes[attempt-1]); attempt++ {
			want = append(want, attempt)
		}
		if !slices.Equal(w.started, want) || w.view().chain.open() {
			t.Fatalf("started %v, want %v; the chain is %+v", w.started, want, w.view().chain)
		}
		if len(w.jobs) > 1+int(limits[0]+limits[1]) {
			t.Fatalf("%d Jobs are left", len(w.jobs))
		}
	})
}

func TestChain(t *testing.T) {
	regular, first := runName("owner", noonSlot, 0), runName("owner", noonSlot, 1)
	retrying := func(w *world) { w.end(0, false); w.settle() }
	forbid := func(w *world) { w.cron.Spec.ConcurrencyPolicy = batchv1.ForbidConcurrent }
	byHand := func(w *world) {
		w.put(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "by-hand", OwnerReferences: ofCronJob}})
	}
	for name, test := range map[string]struct {
		story   func(*world)
		started []int
		result  result
		// firstStays says whether the first retry has a Job in the end.
		firstStays bool
	}{
		"suspended":               {story: func(w *world) { w.cron.Spec.Suspend = new(true); retrying(w) }},
		"a bad annotation":        {story: func(w *world) { w.cron.Annotations[intervalKey] = "1M"; retrying(w) }},
		"a long interval":         {story: func(w *world) { w.cron.Annotations[intervalKey] = "1d"; retrying(w) }},
		"Forbid, beside another":  {story: func(w *world) { forbid(w); byHand(w); retrying(w) }},
		"Allow, beside another":   {func(w *world) { byHand(w); retrying(w) }, []int{1}, "", true},
		"Allow, a regular run":    {func(w *world) { retrying(w); w.schedule() }, []int{1}, superseded, true},
		"Forbid, a regular run":   {func(w *world) { forbid(w); retrying(w); w.schedule() }, []int{1}, superseded, false},
		"the retry is deleted":    {func(w *world) { retrying(w); w.remove(first) }, []int{1}, cancelled, false},
		"and nobody saw it":       {func(w *world) { retrying(w); w.index = nil; w.remove(first); w.restart() }, []int{1, 2}, "", false},
		"the annotation is taken": {func(w *world) { retrying(w); delete(w.cron.Annotations, attemptsKey) }, []int{1}, cancelled, true},
		"the state is lost":       {func(w *world) { retrying(w); w.end(1, false); delete(w.cron.Annotations, stateKey) }, []int{1, 2}, "", true},
		"the regular run is deleted": {result: notNeeded, story: func(w *world) {
			w.cron.Spec.FailedJobsHistoryLimit = new(int32(0))
			w.remove(regular)
			w.settle()
			w.restart()
		}},
	} {
		w := newWorld(map[string]string{attemptsKey: "3"})
		test.story(w)
		w.settle()
		if got := w.view().chain.Result; !slices.Equal(w.started, test.started) || got != test.result || (w.jobs[first] != nil) != test.firstStays {
			t.Errorf("%s: started %v with the result %q and %d Jobs; want %v and %q", name, w.started, got, len(w.jobs), test.started, test.result)
		}
	}
}

func TestSettings(t *testing.T) {
	if got, want := settingsOf(map[string]string{attemptsKey: " 99999999999999999999 "}, 10), (settings{10, time.Minute, true, ""}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for key, values := range map[string][]string{attemptsKey: {"-1", "2.5", "three", ""}, intervalKey: {"5", "-1m", "1M"}, untilSuccessKey: {"maybe"}} {
		for _, value := range values {
			annotations := map[string]string{attemptsKey: "3", intervalKey: "1m"}
			annotations[key] = value
			if problem := settingsOf(annotations, 10).problem; !strings.HasPrefix(problem, key) {
				t.Errorf("%s: %q gives the problem %q", key, value, problem)
			}
		}
	}
}

func TestRetryNamesAreValidAndReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name, attempt := rapid.StringMatching(`[a-z](\.?[a-z0-9]){20,25}[a-z]`).Draw(t, "name"), rapid.IntRange(1, 1000).Draw(t, "attempt")
		name += strings.Repeat("x", rapid.IntRange(0, 52-len(name)).Draw(t, "padding"))
		cron := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: batchv1.CronJobStatus{LastScheduleTime: new(metav1.NewTime(noon))}}
		retry := retryJob(cron, noonSlot, attempt)
		if problems := slices.Concat(validation.IsDNS1123Subdomain(retry.Name), validation.IsValidLabelValue(retry.Name)); len(problems) > 0 {
			t.Fatalf("%s: %v", retry.Name, problems)
		}
		if got, want := *runOf(retry), (Run{CronName: name, Slot: noonSlot, Attempt: attempt}); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}
