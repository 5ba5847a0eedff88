package node

import (
	"path/filepath"
	"slices"

	"github.com/sweepd/sweepd/gc"
	"github.com/sweepd/sweepd/logstore/logdir"
)

// judgeSupersededLogs judges the files of a container that goes, and reports whether it has any that go with it.
//
// This is the only way in which a run goes before its pod. As with the kubelet, one that the runtime
// does not know stays: after a reboot that is every earlier run, and the evidence of the crash.
func (p *podJudge) judgeSupersededLogs(id logdir.RunID) bool {
	if p.logs == nil || p.logs.Unreadable || p.containerStays[id] {
		return false
	}
	at := slices.IndexFunc(p.logs.Runs, func(run RunLogs) bool { return run.ID == id })
	if at < 0 {
		return false
	}
	if _, judged := p.logsGo[id]; !judged {
		run := p.logs.Runs[at]
		verdict := p.afterMinAge(run.Modified, superseded)
		p.logsGo[id] = verdict.Delete
		p.add(Item{Key: Key{Kind: kindRun, Name: id.Path()}, Run: id, Bytes: run.Bytes, Since: run.Modified}, verdict)
	}
	return true
}

// judgeDirectory judges the pod's log directory, with the runs that have no verdict of their own.
func (p *podJudge) judgeDirectory(ofPod gc.Verdict) {
	directory := Item{
		Key:   Key{Kind: kindDirectory, Name: logdir.PodDir(p.pod)},
		Since: p.lastActive(),
		Waits: len(p.containers)+len(p.sandboxes) > 0,
	}
	if p.logs.Unreadable {
		p.add(directory, gc.Keep(unreadable))
		return
	}
	for _, run := range p.logs.Runs {
		if _, judged := p.logsGo[run.ID]; !judged {
			p.logsGo[run.ID] = ofPod.Delete
			directory.Bytes += run.Bytes
		}
	}
	p.add(directory, ofPod)
}

func (p *podJudge) judgeLinks() {
	for _, link := range p.links {
		verdict := p.afterMinAge(link.Modified, dangling)
		switch {
		case !link.Dangling && !p.logsGo[link.Target]:
			continue
		case link.Target == logdir.RunID{}:
			verdict = gc.Keep(foreignTarget) // It may only look absent, for want of a mount.
		case p.containerStays[link.Target]:
			// It dangles for a moment in each rotation, and the kubelet never makes it again.
			verdict = gc.Keep(containerExists)
		}
		key := Key{Kind: kindLink, Name: filepath.Base(link.Path), Link: link.Path}
		p.add(Item{Key: key, Since: link.Modified, Waits: !link.Dangling || p.containerGoes[link.Target]}, verdict)
	}
}
