package logapi

import (
	"cmp"
	"io"
	"slices"
	"time"
)

// Stretch is records of one run that a node has without a gap. Times in Unix nanoseconds name rotations by their first records.
type Stretch struct {
	Attempt int `json:"attempt"`
	// Start is zero while it has no record.
	Start int64 `json:"start"`
	// LastFile and LastSize tell where a saved copy ends. They are zero for the run's own files, which go on to its end.
	LastFile int64 `json:"lastFile,omitempty"`
	LastSize int64 `json:"lastSize,omitempty"`
	// Continues is true if it follows the one before without a gap.
	Continues bool `json:"continues,omitempty"`
}

// Is reports whether both begin at the same record.
func (s Stretch) Is(other Stretch) bool { return s.Attempt == other.Attempt && s.Start == other.Start }

// Stretches is all that a node has of a request's runs, oldest first.
type Stretches struct {
	List []Stretch `json:"list"`
	// Whole is true if nothing suggests that the runs had other lines.
	Whole bool `json:"whole,omitempty"`
}

// Seam is how the log API reads a node's lines between the bucket's. The answer starts with a frame of KindStretches.
type Seam struct {
	// Only has the stretches to read. If the node lacks one, it reads none. Continues is set where the bucket shows that there is no gap.
	Only []Stretch `json:"only,omitempty"`
	// Lead is how many of the first one's bytes the bucket has given.
	Lead int64 `json:"lead,omitempty"`
}

// IsWithin reports whether a node that has those stretches reads any.
func (s Seam) IsWithin(all Stretches) bool {
	isAbsent := func(wanted Stretch) bool { return !slices.ContainsFunc(all.List, wanted.Is) }
	return len(s.Only) > 0 && !slices.ContainsFunc(s.Only, isAbsent)
}

type podKey struct{ node, namespace, name, uid string }

func (p Pod) key() podKey { return podKey{p.Node, p.Namespace, p.Name, p.UID} }

// ReadPods reads an answer to Find, and gives each pod once, with what its node and the bucket have of it.
// The reader joins the two, so that the log API need hold neither.
func ReadPods(in io.Reader) (found Found, err error) {
	var stored []Pod
	found.Summary, err = readItems(in, []Kind{KindPod, KindStoredPod}, func(kind Kind, pod Pod) {
		if kind == KindPod {
			found.Pods = append(found.Pods, pod)
		} else {
			stored = append(stored, pod)
		}
	})
	onNodes, places := len(found.Pods), map[podKey]int{}
	for i, pod := range found.Pods {
		places[pod.key()] = i
	}
	for _, pod := range stored {
		if at, isKnown := places[pod.key()]; isKnown {
			found.Pods[at].addStored(pod, at < onNodes)
		} else {
			places[pod.key()], found.Pods = len(found.Pods), append(found.Pods, pod)
		}
	}
	failed := map[string]bool{}
	for _, problem := range found.Problems {
		failed[problem.Node] = true
	}
	for i := onNodes; i < len(found.Pods); i++ {
		// Its node is gone, or has answered without it.
		if pod := &found.Pods[i]; !failed[pod.Node] {
			pod.Deleted = cmp.Or(pod.Deleted, pod.lastSeen())
		}
	}
	return found, err
}

func (p Pod) lastSeen() time.Time {
	times := []time.Time{p.Created}
	for _, container := range p.Containers {
		for _, run := range container.Runs {
			times = append(times, run.Started, run.Finished, run.Newest)
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// addStored prefers what a node says.
func (p *Pod) addStored(stored Pod, isOnNode bool) {
	if !isOnNode {
		p.Deleted, p.Cause = cmp.Or(p.Deleted, stored.Deleted), cmp.Or(p.Cause, stored.Cause)
	}
	if p.Created.IsZero() || !stored.Created.IsZero() && stored.Created.Before(p.Created) {
		p.Created = stored.Created
	}
	if p.DefaultContainer == "" && len(p.Labels)+len(p.Owners) == 0 {
		p.DefaultContainer, p.Labels, p.Owners = stored.DefaultContainer, stored.Labels, stored.Owners
	}
	for _, container := range stored.Containers {
		at := slices.IndexFunc(p.Containers, func(c Container) bool { return c.Name == container.Name })
		if at < 0 {
			p.Containers = append(p.Containers, container)
			continue
		}
		for _, run := range container.Runs {
			p.Containers[at].addStored(run)
		}
	}
}

func (c *Container) addStored(stored Run) {
	at := slices.IndexFunc(c.Runs, func(r Run) bool { return r.Attempt == stored.Attempt })
	if at < 0 {
		if at = slices.IndexFunc(c.Runs, func(r Run) bool { return r.Attempt > stored.Attempt }); at < 0 {
			at = len(c.Runs)
		}
		c.Runs = slices.Insert(c.Runs, at, stored)
		return
	}
	run := &c.Runs[at]
	if run.ExitCode == nil && (run.Started.IsZero() || run.Started.Equal(stored.Started) && stored.ExitCode != nil) {
		run.Run = stored.Run
	}
	if stored.Files == 0 {
		return
	}
	run.Unsent = stored.Unsent && (run.Unsent || run.Files == 0)
	run.Files, run.BucketBytes = max(run.Files, stored.Files), run.BucketBytes+stored.BucketBytes
	if !stored.Oldest.IsZero() && (run.Oldest.IsZero() || stored.Oldest.Before(run.Oldest)) {
		run.Oldest, run.Dropped = stored.Oldest, "" // Reading tells whether the bucket has the run's start.
	}
	if stored.Newest.After(run.Newest) {
		run.Newest = stored.Newest
	}
}
