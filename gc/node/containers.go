package node

import (
	"slices"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/gc"
)

func (p *podJudge) judgeContainers(ofPod gc.Verdict) {
	verdicts := make([]gc.Verdict, len(p.containers))
	for i, c := range p.containers {
		verdicts[i] = ofPod
		if c.State == cri.Exited && !ofPod.Delete && ofPod.Reason != notKubernetes {
			verdicts[i] = p.judgeExited(c, ofPod)
		}
		if verdicts[i].Delete {
			p.containerGoes[c.RunID()] = true
		} else {
			p.containerStays[c.RunID()] = true
		}
	}
	for i, c := range p.containers {
		if c.State != cri.Exited {
			continue
		}
		// The logs go first. Afterwards they would look like those of a run that the runtime lost in a reboot.
		hasLogs := verdicts[i].Delete && verdicts[i].Reason == superseded && p.judgeSupersededLogs(c.RunID())
		p.add(Item{Key: Key{Kind: kindContainer, Name: c.ID}, Since: c.Ended(), Waits: hasLogs}, verdicts[i])
	}
}

// judgeExited judges a container of a pod that stays. The kubelet runs a
// container again if its newest run is missing, and `kubectl logs --previous` reads the one before.
func (p *podJudge) judgeExited(c Container, ofPod gc.Verdict) gc.Verdict {
	later, laterExited := 0, 0
	for _, other := range p.containers {
		// Later by both measures, since a clock can step back and a count can start again.
		if other.Name == c.Name && other.Attempt > c.Attempt && other.CreatedAt.After(c.CreatedAt) {
			later++
			if other.State == cri.Exited {
				laterExited++
			}
		}
	}
	pod, exists := p.known[p.pod.UID]
	switch needed := laterExited == 0 || !exists && later < 2; {
	case needed && !exists:
		return ofPod
	case later == 0:
		return gc.Keep(newestRun)
	case needed:
		return gc.Keep(previousRun)
	case slices.Contains(pod.ContainerIDs, c.ID):
		return gc.Keep(namedInStatus)
	case c.Exit.State != cri.Exited:
		return gc.Keep(stateUnknown)
	}
	return p.afterMinAge(c.Ended(), superseded)
}
