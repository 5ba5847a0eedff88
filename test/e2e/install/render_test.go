//go:build e2e

package install

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/test/chart"
	"github.com/sweepd/sweepd/test/manual"
	"github.com/sweepd/sweepd/test/program"
)

// object has the fields that these tests read, of whichever kind.
type object struct {
	Kind  string
	Data  map[string]string
	Rules []struct{ Resources, Verbs []string }
	Spec  struct {
		Selector            struct{ MatchLabels map[string]string }
		PodMetricsEndpoints []struct {
			Port        string
			HonorLabels bool
			Relabelings []json.RawMessage
		}
		Template struct {
			Spec struct{ AutomountServiceAccountToken bool }
		}
	}
}

// find returns the first object of that kind, or a zero one.
func find(objects []object, kind string) object {
	if i := slices.IndexFunc(objects, func(o object) bool { return o.Kind == kind }); i >= 0 {
		return objects[i]
	}
	return object{}
}

func TestPermissionsFollowTheSettings(t *testing.T) {
	const reading, writing = "[pods] [list watch] [nodes] [get] ", "[nodereports] [get create update] [events] [create] "
	for _, test := range []struct {
		config            string
		collects, reports bool
	}{
		{"{}", true, true},
		{"null", true, true},
		{"{gc: null, report: {}}", true, true},
		{"{gc: {interval: null}, report: {interval: null}}", true, true},
		{`{gc: {interval: ""}, report: ""}`, true, true},
		{"{gc: {interval: 0s}, report: {interval: 0.5m}}", false, true},
		{"{gc: {interval: 1d}, report: {interval: 0s}}", true, false},
		{"{gc: {interval: 0}, report: {interval: 0h0m}, containerLogMaxSize: 20000000}", false, false},
	} {
		objects := chart.Objects[object](t, "agent: {config: "+test.config+"}")
		settings, err := config.Source[config.Agent]{Defaults: config.DefaultAgent}.Parse([]byte(find(objects, "ConfigMap").Data["config.yaml"]))
		program.Must(t, err)
		granted, want := "", ""
		for _, rule := range find(objects, "ClusterRole").Rules {
			granted += fmt.Sprint(rule.Resources, rule.Verbs) + " "
		}
		if test.reports {
			want = reading + writing
		} else if test.collects {
			want = reading
		}
		token := find(objects, "DaemonSet").Spec.Template.Spec.AutomountServiceAccountToken
		policy := find(objects, "ValidatingAdmissionPolicy").Kind != ""
		if settings.GC.Interval > 0 != test.collects || settings.Report.Interval > 0 != test.reports || granted != want || token != (want != "") || policy != test.reports {
			t.Errorf("%s: %+v, %+v, granted %q, token %t, policy %t", test.config, settings.GC, settings.Report, granted, token, policy)
		}
	}
}

func TestValuesTakeEffect(t *testing.T) {
	for values, wants := range map[string][]string{
		"agent: {runtime: crio}":     {"unix:///run/crio/crio.sock", `path: "/run/crio"`},
		"agent: {runtime: k3s}":      {"unix:///run/k3s/containerd/containerd.sock", `path: "/run/k3s/containerd"`},
		"agent: {runtime: k0s}":      {"unix:///run/k0s/containerd.sock", `path: "/run/k0s"`},
		"agent: {runtime: microk8s}": {`path: "/var/snap/microk8s/common/run"`},

		"agent: {config: {containerRuntimeEndpoint: /run/own/cri.sock}}":                 {`path: "/run/own"`},
		"agent: {logDirs: [/data], config: {podLogsDir: /data/pods}}":                    {`path: "/data"`},
		"agent: {capabilities: [CHOWN]}":                                                 {`{drop: [ALL], add: ["CHOWN"]}`},
		"agent: {resources: {limits: {memory: 1.5Gi}}}":                                  {"value: 1228MiB"},
		"agent: {resources: {limits: {memory: 200000000}}}":                              {"value: 152MiB"},
		"agent: {resources: null, updateStrategy: {type: OnDelete}}":                     {"type: OnDelete\n  template"},
		`agent: {config: {metricsBindAddress: ":1", tlsCertFile: a}}`:                    {"containerPort: 1}", "scheme: HTTPS"},
		"image: {repository: example.org/sweepd, tag: 7, pullPolicy: Never}":             {`"example.org/sweepd:7"`, "imagePullPolicy: Never"},
		"{prometheusRule: {enabled: true, labels: {a: b}}, dashboards: {enabled: true}}": {"alert: SweepdLogOverLimit", "a: b", "sweepd-agent.json: |"},
	} {
		text, err := chart.Render(t, values)
		program.Must(t, err)
		for _, want := range wants {
			if !strings.Contains(text, want) {
				t.Errorf("%s: no %q", values, want)
			}
		}
	}
}

func TestTheManualsValuesRender(t *testing.T) {
	for _, page := range []string{"install.md", "monitoring.md", "security.md"} {
		_, rest, found := strings.Cut(manual.Page(t, page), "# values.yaml\n")
		values, _, _ := strings.Cut(rest, "```")
		if _, err := chart.Render(t, values); !found || err != nil {
			t.Errorf("%s: found %t: %v", page, found, err)
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for values, want := range map[string]string{
		"agnet: {}":                                                "agnet",
		"image: {repositry: x}":                                    "repositry",
		"agent: {runtime: docker}":                                 "runtime",
		"agent: {resources: {limit: {}}}":                          "limit",
		"agent: {resources: {limits: {memory: 128m}}}":             "128Mi",
		"agent: {config: {containerLogMonitorPeriod: 1s}}":         "containerLogMonitorPeriod",
		"agent: {config: {containerLogMaxSize: 10MB}}":             "containerLogMaxSize",
		"agent: {config: {containerLogMaxSize: 10}}":               "containerLogMaxSize",
		"agent: {config: {gc: {interval: 60}}}":                    "interval",
		"controller: {config: {finishedJob: {}}}":                  "finishedJob",
		"agent: {config: {podLogsDir: /data/pods}}":                "agent.logDirs",
		"agent: {config: {archive: {dir: /archive, ttl: 1h}}}":     "hard links",
		`agent: {config: {metricsBindAddress: "127.0.0.1:9763"}}`:  "probes",
		`agent: {config: {containerRuntimeEndpoint: "tcp://a:1"}}`: "Unix socket",
	} {
		if _, err := chart.Render(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", values, err)
		}
	}
}
