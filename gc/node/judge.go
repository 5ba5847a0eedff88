package node

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// configSource is the kubelet's note on a sandbox of where its pod came from: api, file or http.
const configSource = "kubernetes.io/config.source"

// apiUID is the form of the UIDs that an API server makes. A static pod's hash has no dashes.
var apiUID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// Policy is the settings that verdicts depend on.
type Policy struct {
	// MinAge is how long a thing must have been inactive before it goes.
	MinAge   time.Duration
	NodeName string
}

// podJudge holds one pod's share of the node, and the verdicts so far.
type podJudge struct {
	policy Policy
	now    time.Time
	pod    cri.Pod
	known  Pods

	containers []Container
	sandboxes  []cri.Sandbox
	logs       *PodLogs
	links      []Link
	// unlabelled counts the containers in its sandboxes that do not carry its labels.
	unlabelled int

	items []Item
	// containerStays and containerGoes have the runs that the runtime knows, and logsGo those whose files go.
	containerStays, containerGoes, logsGo map[logdir.RunID]bool
}

// Judge gives a verdict on each thing that is not in plain use, pod by pod, in
// the order of removal. known is nil unless the API server has answered.
func (policy Policy) Judge(state State, known Pods, now time.Time) []Item {
	pods := make(map[cri.Pod]*podJudge, len(state.Sandboxes))
	of := func(pod cri.Pod) *podJudge {
		if pod.Namespace == "" || pod.Name == "" || pod.UID == "" {
			pod = cri.Pod{}
		}
		if pods[pod] == nil {
			pods[pod] = &podJudge{policy: policy, now: now, pod: pod, known: known}
		}
		return pods[pod]
	}
	bySandbox := make(map[string]*podJudge, len(state.Sandboxes))
	for _, sandbox := range state.Sandboxes {
		p := of(sandbox.Pod)
		p.sandboxes = append(p.sandboxes, sandbox)
		bySandbox[sandbox.ID] = p
	}
	for _, c := range state.Containers {
		p := of(c.Pod)
		p.containers = append(p.containers, c)
		if owner := bySandbox[c.SandboxID]; owner != nil && owner != p {
			owner.unlabelled++
		}
	}
	for _, logs := range state.Logs {
		of(logs.Pod).logs = &logs
	}
	for _, link := range state.Links {
		p := of(link.Target.Container.Pod)
		p.links = append(p.links, link)
	}

	items := make([]Item, 0, len(pods))
	for _, pod := range slices.SortedFunc(maps.Keys(pods), comparePods) {
		items = append(items, pods[pod].judge()...)
	}
	return items
}

func comparePods(a, b cri.Pod) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name), strings.Compare(a.UID, b.UID))
}

func (p *podJudge) judge() []Item {
	p.containerStays = map[logdir.RunID]bool{}
	p.containerGoes = map[logdir.RunID]bool{}
	p.logsGo = map[logdir.RunID]bool{}
	slices.SortFunc(p.containers, func(a, b Container) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), a.Attempt-b.Attempt, strings.Compare(a.ID, b.ID))
	})
	slices.SortFunc(p.sandboxes, func(a, b cri.Sandbox) int { return strings.Compare(a.ID, b.ID) })

	ofPod := p.podVerdict()
	p.judgeContainers(ofPod)
	if ofPod.Reason == podGone && slices.ContainsFunc(p.sandboxes, func(s cri.Sandbox) bool { return s.Ready }) {
		ofPod = gc.Keep(podStillRunning) // Stopping a pod is the kubelet's business.
	}
	for _, sandbox := range p.sandboxes {
		if !sandbox.Ready || ofPod.Reason == podStillRunning {
			key := Key{Kind: kindSandbox, Name: sandbox.ID}
			p.add(Item{Key: key, Since: p.lastActive(), Waits: len(p.containers) > 0}, ofPod)
		}
	}
	if p.logs != nil {
		p.judgeDirectory(ofPod)
	}
	p.judgeLinks()
	return p.items
}

func (p *podJudge) add(it Item, verdict gc.Verdict) {
	it.Pod = p.pod
	it.Delete, it.Reason = verdict.Delete, verdict.Reason
	if !verdict.Delete && !verdict.Due.IsZero() {
		it.Reason = tooYoung
	}
	switch it.Reason {
	case podExists, newestRun, previousRun, namedInStatus, notKubernetes, containerExists:
	case staticPod, apiUnavailable:
		it.Stale = !p.busy()
	default:
		it.Stale = true
	}
	p.items = append(p.items, it)
}

func (p *podJudge) afterMinAge(since time.Time, reason string) gc.Verdict {
	return gc.RemoveAt(since.Add(p.policy.MinAge), p.now, reason)
}

// podVerdict is the verdict on whatever goes only with the whole pod. CRI cannot tell
// a completed pod from a deleted one, so this depends on the API server.
func (p *podJudge) podVerdict() gc.Verdict {
	_, exists := p.known[p.pod.UID]
	switch {
	case p.pod == cri.Pod{}:
		return gc.Keep(notKubernetes)
	case exists:
		return gc.Keep(podExists)
	case p.static():
		return gc.Keep(staticPod)
	case p.known == nil:
		return gc.Keep(apiUnavailable)
	case p.busy():
		// A kubelet that is cut off from the API server still runs it, and would run a removed container again.
		return gc.Keep(podStillRunning)
	case slices.ContainsFunc(p.containers, func(c Container) bool { return c.Exit.State != cri.Exited }):
		return gc.Keep(stateUnknown)
	}
	return p.afterMinAge(p.lastActive(), podGone)
}

// static reports whether the pod may be one that the API server need not know.
func (p *podJudge) static() bool {
	fromAPI := false
	for _, sandbox := range p.sandboxes {
		source := sandbox.Annotations[configSource]
		if source != "" && source != "api" {
			return true
		}
		fromAPI = fromAPI || source == "api"
	}
	// A manifest may set a UID of its own, but the kubelet always appends the node's name.
	return !fromAPI && (!apiUID.MatchString(p.pod.UID) || strings.HasSuffix(p.pod.Name, "-"+p.policy.NodeName))
}

func (p *podJudge) busy() bool {
	return p.unlabelled > 0 || slices.ContainsFunc(p.containers, func(c Container) bool { return c.State != cri.Exited })
}

func (p *podJudge) lastActive() (last time.Time) {
	for _, c := range p.containers {
		last = latest(last, c.Ended())
	}
	for _, sandbox := range p.sandboxes {
		last = latest(last, sandbox.CreatedAt)
	}
	if p.logs != nil {
		last = latest(last, p.logs.Modified)
		for _, r := range p.logs.Runs {
			last = latest(last, r.Modified)
		}
	}
	return last
}
