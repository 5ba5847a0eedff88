package tracker

import (
	"maps"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

// podsWait is how long after the start nothing is dropped for want of the pods' present annotations.
const podsWait = 10 * time.Second

// policy is all that the settings and the pod say about one container.
type policy struct {
	// limits are those of the annotations, which changed at askedAt, and node those without any.
	limits, node limits.Limits
	askedAt      time.Time
	unknown      bool
	awaitsPod    bool
	storageBound bool
	hold         Hold
	loudRate     int64
	loudAfter    time.Duration
}

// Hold is what a pod's annotation asks to be held.
type Hold struct {
	// For is zero if it asks for nothing.
	For time.Duration
	// AtExit is true if the pod was made with the annotation, when there was nothing to hold yet.
	AtExit bool
	// Current is true if the API server has told the annotations, and not only the sandbox.
	Current bool
}

// ApplySettings gives every container its limits under the present settings.
func (t *Tracker) ApplySettings() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.node.Index.All() {
		t.applyPolicy(c)
	}
}

// SetPods takes in the pods' objects. One that is missing keeps what it last said.
func (t *Tracker) SetPods(pods map[cri.Pod]limits.Pod) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pods = pods
	for _, c := range t.node.Index.All() {
		pod, exists := pods[c.Owner.Pod]
		old, before := c.pod, c.State()
		if exists {
			c.pod = &pod
		}
		if before.AwaitsPod || exists && (old == nil || !old.Equal(pod)) {
			t.applyPolicy(c)
		}
		if old != nil && !maps.Equal(old.Annotations, c.pod.Annotations) && c.State().Asked != before.Asked {
			t.node.AnnounceLimits(c)
		}
	}
}

// endWaitForPods falls back on the annotations that were last known.
func (t *Tracker) endWaitForPods() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.node.Index.All() {
		if c.State().AwaitsPod {
			t.applyPolicy(c)
		}
	}
}

// shareStorage divides a container's part of its pod's ephemeral storage anew, after a run has come or gone.
func (t *Tracker) shareStorage(dir string) {
	for _, c := range t.node.Index.In(dir) {
		if c.pod != nil && c.pod.StorageLimit > 0 {
			t.applyPolicy(c)
		}
	}
}

// applyPolicy needs the lock.
func (t *Tracker) applyPolicy(c *Container) {
	t.setPolicy(c)
	t.node.changed(c)
}

func (t *Tracker) setPolicy(c *Container) {
	t.noteAnnotations(c)
	p, complaints := t.policyOf(c, t.node.Settings.Load())
	c.setPolicy(p)
	if p.unknown || p.awaitsPod || c.State().Runtime == cri.Exited && c.pod == nil {
		return
	}
	pod := c.Owner.Pod
	for _, complaint := range complaints {
		t.node.Report.Log.Warn("a log annotation does not apply as written", "pod", pod.Namespace+"/"+pod.Name, "err", complaint)
		t.node.Report.Notify(pod, telemetry.InvalidLogAnnotation, complaint.Error())
	}
}

// policyOf returns a complaint about each annotation that did not apply as written.
func (t *Tracker) policyOf(c *Container, s *Settings) (p policy, complaints []error) {
	pod := limits.Pod{Annotations: c.annotations}
	if c.pod != nil {
		pod = *c.pod
	}
	namespace := s.For(c.Owner.Pod.Namespace)
	p = policy{unknown: s.LimitsUnknown, loudRate: namespace.LoudRate, loudAfter: s.LoudAfter}
	// A pod that was annotated under the last agent may keep more than its sandbox says.
	p.awaitsPod = s.AwaitsPods && t.pods == nil && c.CreatedAt.Before(t.startedAt) && time.Since(t.startedAt) < podsWait

	annotations := pod.Annotations
	if p.askedAt = c.annotated.At; c.pod == nil && !p.askedAt.IsZero() {
		annotations = c.annotated.Annotations // They are newer than the sandbox's.
	}
	p.limits, complaints = namespace.Policy().For(annotations, c.Owner.Name)
	p.node, _ = namespace.Policy().For(nil, c.Owner.Name)
	if share := pod.LogShare(c.Owner.Name, s.EphemeralStoragePercent); share > 0 {
		// The kubelet counts the earlier runs' logs too.
		share /= int64(max(len(t.node.Index.In(c.Dir)), 1))
		p.limits, p.node = p.limits.Within(share), p.node.Within(share)
		p.storageBound = true
	}

	hold, err := limits.Hold(pod.Annotations, c.Owner.Name)
	if err != nil {
		complaints = append(complaints, err)
	}
	fromTheStart, _ := limits.Hold(c.annotations, c.Owner.Name)
	p.hold = Hold{For: hold, AtExit: hold > 0 && hold == fromTheStart, Current: c.pod != nil}
	return p, complaints
}
