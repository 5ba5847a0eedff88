package node

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
)

const webUID = "6f1c1d52-0d1b-4c56-9a57-1f0f3b7a9e01"

var (
	noon   = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	old    = noon.Add(-time.Hour)
	rules  = Policy{MinAge: 5 * time.Minute, NodeName: "node-a"}
	webPod = cri.Pod{Namespace: "default", Name: "web", UID: webUID}
)

type nodeState struct {
	State
	known Pods
}

// podWith is a pod whose container has had these runs, an hour ago, each with a log file.
func podWith(pod cri.Pod, states ...cri.State) nodeState {
	state := nodeState{known: Pods{}}
	state.Sandboxes = []cri.Sandbox{{ID: "s", Pod: pod, Ready: slices.Contains(states, cri.Running), CreatedAt: old}}
	state.Logs = []PodLogs{{Pod: pod, Modified: old}}
	for attempt, s := range states {
		at := old.Add(time.Duration(attempt) * time.Second)
		c := Container{Container: cri.Container{ID: fmt.Sprint("c", attempt), SandboxID: "s", Pod: pod, Name: "main", Attempt: attempt, State: s, CreatedAt: at}}
		if s == cri.Exited {
			c.Exit = cri.Status{State: s, FinishedAt: at}
		}
		state.Containers = append(state.Containers, c)
		state.Logs[0].Runs = append(state.Logs[0].Runs, RunLogs{ID: c.RunID(), Bytes: 100, Modified: at})
	}
	return state
}

func summary(items []Item) string {
	var parts []string
	for _, it := range items {
		name := map[string]string{kindDirectory: "dir", kindRun: it.Name[strings.LastIndexByte(it.Name, '/')+1:]}[it.Kind]
		if name == "" {
			name = it.Name
		}
		parts = append(parts, name+map[bool]string{true: " GOES:", false: ":"}[it.Delete]+it.Reason)
	}
	return strings.Join(parts, ", ")
}

func TestJudge(t *testing.T) {
	const exited, running = cri.Exited, cri.Running
	type change func(*nodeState)
	exists := func(named ...string) change {
		return func(s *nodeState) { s.known[s.Logs[0].Pod.UID] = PodStatus{ContainerIDs: named} }
	}
	blind := func(s *nodeState) { s.known = nil }
	forgotten := func(s *nodeState) { s.Containers, s.Sandboxes = nil, nil }
	forgetFirst := func(s *nodeState) { s.Containers = s.Containers[1:] }
	first := logdir.RunID{Container: logdir.Container{Pod: webPod, Name: "main"}}
	linked := func(dangling bool) change {
		return func(s *nodeState) {
			s.Links = []Link{{Path: "/links/link", Modified: old, Dangling: dangling, Target: first}}
		}
	}
	source := func(source string) change {
		return func(s *nodeState) { s.Sandboxes[0].Annotations = map[string]string{configSource: source} }
	}
	hashed := cri.Pod{Namespace: "kube-system", Name: "etcd-node-a", UID: "0123456789abcdef0123456789abcdef"}
	suffixed := cri.Pod{Namespace: "default", Name: "web-node-a", UID: webUID}
	all := func(reason string) string { return fmt.Sprintf("c0%[1]s, s%[1]s, dir%[1]s", reason) }

	for _, test := range []struct {
		name    string
		state   nodeState
		changes []change
		want    string
	}{
		{"gone", podWith(webPod, exited), []change{linked(false)}, all(" GOES:pod_gone") + ", link GOES:dangling"},
		{"completed", podWith(webPod, exited), []change{exists(), linked(false)}, "c0:newest_run, s:pod_exists, dir:pod_exists"},
		{"no API server", podWith(webPod, exited), []change{blind, linked(false)}, all(":api_unavailable")},
		{"gone, just finished", podWith(webPod, exited), []change{func(s *nodeState) { s.Containers[0].Exit.FinishedAt = noon.Add(-time.Minute) }}, all(":too_young")},
		{"gone, log from the future", podWith(webPod, exited), []change{func(s *nodeState) { s.Logs[0].Runs[0].Modified = noon.Add(time.Hour) }}, all(":too_young")},
		{"gone, exit unknown", podWith(webPod, exited), []change{func(s *nodeState) { s.Containers[0].Exit = cri.Status{} }}, all(":state_unknown")},
		{"gone, still running", podWith(webPod, exited, running), nil, all(":pod_still_running")},
		{"gone, being created", podWith(webPod, exited, cri.Created), nil, all(":pod_still_running")},
		{"gone, state unknown", podWith(webPod, cri.Unknown), nil, "s:pod_still_running, dir:pod_still_running"},
		{"gone, sandbox not stopped", podWith(webPod, exited), []change{func(s *nodeState) { s.Sandboxes[0].Ready = true }},
			"c0 GOES:pod_gone, s:pod_still_running, dir:pod_still_running"},
		{"gone, with a stranger in its sandbox", podWith(webPod, exited), []change{func(s *nodeState) {
			s.Containers = append(s.Containers, Container{Container: cri.Container{ID: "x", SandboxID: "s", State: exited}})
		}}, "x:not_kubernetes, " + all(":pod_still_running")},
		{"gone, only logs left", podWith(webPod, exited), []change{forgotten}, "dir GOES:pod_gone"},
		{"gone, unreadable logs", podWith(webPod, exited), []change{forgotten, func(s *nodeState) { s.Logs[0].Unreadable = true }}, "dir:unreadable"},

		{"static, no mirror", podWith(hashed, exited), nil, all(":static_pod")},
		{"static, only logs left", podWith(hashed, exited), []change{forgotten}, "dir:static_pod"},
		{"static, with a UID of its own", podWith(webPod, exited), []change{source("file")}, all(":static_pod")},
		{"named like a static pod", podWith(suffixed, exited), []change{forgotten}, "dir:static_pod"},
		{"named like one, but from the API", podWith(suffixed, exited), []change{source("api")}, all(" GOES:pod_gone")},

		{"restarted twice", podWith(webPod, exited, exited, running), []change{exists(), linked(false)},
			"0.log GOES:superseded, c0 GOES:superseded, c1:previous_run, dir:pod_exists, link GOES:dangling"},
		{"the status lags", podWith(webPod, exited, exited, running), []change{exists("c0")}, "c0:named_in_status, c1:previous_run, dir:pod_exists"},
		{"without a status, two runs stay", podWith(webPod, exited, exited, exited), []change{blind},
			"0.log GOES:superseded, c0 GOES:superseded, c1:api_unavailable, c2:api_unavailable, s:api_unavailable, dir:api_unavailable"},
		{"the clock stepped back", podWith(webPod, exited, exited), []change{exists(), func(s *nodeState) { s.Containers[1].CreatedAt = old.Add(-time.Hour) }},
			"c0:newest_run, c1:newest_run, s:pod_exists, dir:pod_exists"},
		{"a run with no container", podWith(webPod, exited, running), []change{exists(), forgetFirst},
			"dir:pod_exists"},
		{"just after a reboot", podWith(webPod, exited, running), []change{exists(), func(s *nodeState) { s.Containers = nil }},
			"dir:pod_exists"},
		{"restarts after a reboot", podWith(webPod, exited, exited, exited, running), []change{exists(), linked(false), forgetFirst},
			"1.log GOES:superseded, c1 GOES:superseded, c2:previous_run, dir:pod_exists"},
		{"a static pod after a reboot", podWith(hashed, exited, running), []change{forgetFirst}, "dir:static_pod"},
		{"after a reboot, with no API server", podWith(webPod, exited, running), []change{blind, forgetFirst}, "dir:api_unavailable"},
		{"gone, but running since a reboot", podWith(webPod, exited, running), []change{forgetFirst},
			"s:pod_still_running, dir:pod_still_running"},
		{"the wrong runtime", podWith(webPod, exited, running), []change{exists(), forgotten}, "dir:pod_exists"},

		{"a link in mid-rotation", podWith(webPod, running), []change{exists(), linked(true)}, "dir:pod_exists, link:container_exists"},
		{"a dangling link needs no API server", nodeState{}, []change{linked(true)}, "link GOES:dangling"},
		{"a link to elsewhere", nodeState{State: State{Links: []Link{{Path: "link", Dangling: true}}}}, nil, "link:foreign_target"},
	} {
		t.Run(test.name, func(t *testing.T) {
			for _, change := range test.changes {
				change(&test.state)
			}
			if diff := cmp.Diff(test.want, summary(rules.Judge(test.state.State, test.state.known, noon))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestWhatAPodStillNeedsNeverGoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		states := rapid.SliceOfN(rapid.SampledFrom([]cri.State{cri.Exited, cri.Exited, cri.Running, cri.Created, cri.Unknown}), 1, 6).Draw(t, "states")
		state := podWith(webPod, states...)
		named := fmt.Sprint("c", rapid.IntRange(0, 6).Draw(t, "named"))
		if state.known[webUID] = (PodStatus{ContainerIDs: []string{named}}); rapid.Bool().Draw(t, "blind") {
			state.known, named = nil, ""
		}
		newestExited := ""
		for _, c := range state.Containers {
			if c.State == cri.Exited {
				newestExited = c.ID
			}
		}
		state.Containers = rapid.Permutation(state.Containers).Draw(t, "order")

		going, bytes := map[string]bool{}, int64(0)
		for _, it := range rules.Judge(state.State, state.known, noon) {
			going[it.Name], bytes = it.Delete, bytes+it.Bytes
			if it.Reason == "" || it.Delete && (it.Kind == kindSandbox || it.Kind == kindDirectory) {
				t.Fatalf("%+v", it)
			}
		}
		for _, c := range state.Containers {
			if going[c.ID] && (c.State != cri.Exited || c.ID == newestExited || c.ID == named) || going[c.RunID().Path()] != going[c.ID] {
				t.Fatalf("%s: going is %v", c.ID, going)
			}
		}
		if bytes != int64(100*len(states)) {
			t.Fatalf("the findings have %d bytes of %d runs", bytes, len(states))
		}
	})
}
