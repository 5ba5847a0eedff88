package jobs

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/gc/reaper"
	"github.com/sweepd/sweepd/internal/config"
)

// finishedPods removes finished and evicted pods.
type finishedPods struct {
	policy.Shared
	ttls   config.Finished
	jobs   *apicache.Cache[Job]
	pods   *apicache.Cache[pod]
	reaper *reaper.Reaper
	byJob  apicache.OwnerIndex
}

func newFinishedPods(ttls config.Finished, shared policy.Shared, jobs *apicache.Cache[Job]) *finishedPods {
	p := &finishedPods{Shared: shared, ttls: ttls, jobs: jobs}
	p.reaper = reaper.New("pods", p.judge, shared)
	p.pods = apicache.New(p.Client, apicache.Options[*corev1.Pod, pod]{
		Resource:      podsResource,
		FieldSelector: "status.phase!=Pending,status.phase!=Running,status.phase!=Unknown",
		Typed:         apicache.Pods,
		Trim: func(resource apicache.Resource, whole *corev1.Pod) *pod {
			if p.Deleter.Excludes(whole.Namespace) {
				return nil
			}
			return trimPod(p.Policy.Read(resource, whole), whole)
		},
		OnChange: p.podChanged,
	})
	policy.OnChange(p.Policy, p.pods, p.reaper.Schedule)
	return p
}

func (p *finishedPods) jobChanged(key apicache.Key) {
	for _, podKey := range p.byJob.OwnedBy(key) {
		p.reaper.Schedule(podKey)
	}
}

func (p *finishedPods) podChanged(key apicache.Key, before, after *pod) {
	p.byJob.Move(key, before.jobKey(), after.jobKey())
	p.reaper.Schedule(key)
}

func (p *finishedPods) judge(key apicache.Key, now time.Time) (gc.Verdict, gc.Deletion) {
	found := p.pods.Get(key)
	if found == nil {
		return gc.Keep(reaper.ReasonGone), gc.Deletion{}
	}
	owner := p.jobs.Get(found.jobKey())
	var onOwner policy.Decision
	if owner != nil {
		onOwner = p.Policy.Decide(owner.Object)
	}
	verdict := p.Policy.Decide(found.Object).OverDefault(podVerdict(found, owner, onOwner, p.ttls, now))
	return verdict, gc.Deletion{
		Object: found.Object.Object, Reason: verdict.Reason,
		EventReason: "FinishedPodDeleted", Message: explain(found.Finish, verdict),
		Remove: func(ctx context.Context, options metav1.DeleteOptions) error {
			return p.Client.Typed.CoreV1().Pods(found.Namespace).Delete(ctx, found.Name, options)
		},
	}
}

// plan lists the finished pods, and returns the verdict on each. The caller has loaded the Jobs.
func (p *finishedPods) plan(ctx context.Context) (findings []policy.Finding, _ error) {
	if err := p.pods.Load(ctx); err != nil {
		return nil, err
	}
	now := time.Now()
	for _, key := range p.pods.Keys() {
		verdict, deletion := p.judge(key, now)
		findings = append(findings, p.Policy.FindingOfDefault("finishedPods", p.pods.Get(key).Object, verdict, deletion.Message))
	}
	return findings, nil
}
