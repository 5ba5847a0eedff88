package finished

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/jobs/internal/job"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/gc/reaper"
)

// Pods removes finished and evicted pods.
type Pods struct {
	ttl    TTL
	client kubernetes.Interface
	jobs   *apicache.Cache[job.Job]
	pods   *apicache.Cache[pod]
	policy *policy.Policy
	reaper *reaper.Reaper
	byJob  apicache.OwnerIndex
}

// NewPods returns a remover of pods. The caller must call Run.
func NewPods(options Options) *Pods {
	p := &Pods{ttl: options.TTL, client: options.Client.Typed, jobs: options.Jobs, policy: options.Policy}
	p.reaper = reaper.New("pods", p.judge, options.Deleter, options.Log, options.QueueMetrics)
	p.pods = apicache.New(options.Client, apicache.Options[*corev1.Pod, pod]{
		Resource:      "pods",
		FieldSelector: "status.phase!=Pending,status.phase!=Running,status.phase!=Unknown",
		Typed:         apicache.Pods,
		Trim: func(resource apicache.Resource, whole *corev1.Pod) *pod {
			if options.Deleter.Excludes(whole.Namespace) {
				return nil
			}
			return trimPod(options.Policy.Read(resource, whole), whole)
		},
		OnChange: p.podChanged,
	})
	policy.OnChange(p.policy, p.pods, p.reaper.Schedule)
	return p
}

// JobChanged takes note of a Job that came, changed or went.
func (p *Pods) JobChanged(key apicache.Key, _, _ *job.Job) {
	for _, podKey := range p.byJob.OwnedBy(key) {
		p.reaper.Schedule(podKey)
	}
}

// Run works until ctx ends.
func (p *Pods) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { p.pods.Run(ctx) })
	running.Go(func() { p.reaper.Run(ctx) })
	running.Wait()
}

// Healthy returns an error if a worker is stuck.
func (p *Pods) Healthy() error { return p.reaper.Healthy() }

// Ready returns the state of the watches of pods and Jobs.
func (p *Pods) Ready() error { return errors.Join(p.pods.Ready(), p.jobs.Ready()) }

// Timers returns how many pods wait for their time.
func (p *Pods) Timers() int { return p.reaper.Timers() }

func (p *Pods) podChanged(key apicache.Key, before, after *pod) {
	p.byJob.Move(key, before.jobKey(), after.jobKey())
	p.reaper.Schedule(key)
}

func (p *Pods) judge(key apicache.Key, now time.Time) (gc.Verdict, gc.Deletion) {
	found := p.pods.Get(key)
	if found == nil {
		return gc.Keep(reaper.ReasonGone), gc.Deletion{}
	}
	owner := p.jobs.Get(found.jobKey())
	var onOwner policy.Decision
	if owner != nil {
		onOwner = p.policy.Decide(owner.Object)
	}
	verdict := p.policy.Decide(found.Object).OverDefault(podVerdict(found, owner, onOwner, p.ttl, now))
	return verdict, gc.Deletion{
		Object: found.Object.Object, Reason: verdict.Reason,
		EventReason: "FinishedPodDeleted", Message: explain(found.Finish, verdict),
		Remove: func(ctx context.Context, options metav1.DeleteOptions) error {
			return p.client.CoreV1().Pods(found.Namespace).Delete(ctx, found.Name, options)
		},
	}
}

// Plan lists the finished pods, and returns the verdict on each. The caller has loaded the Jobs.
func (p *Pods) Plan(ctx context.Context, resource string) (findings []policy.Finding, _ error) {
	if resource != "" && resource != "pods" {
		return nil, nil
	}
	if err := p.pods.Load(ctx); err != nil {
		return nil, err
	}
	now := time.Now()
	for _, key := range p.pods.Keys() {
		verdict, deletion := p.judge(key, now)
		findings = append(findings, p.policy.FindingOfDefault("finishedPods", p.pods.Get(key).Object, verdict, deletion.Message))
	}
	return findings, nil
}
