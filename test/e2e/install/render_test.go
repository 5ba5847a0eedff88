//go:build e2e

package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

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
			Port          string
			HonorLabels   bool
			Relabelings   []json.RawMessage
			Authorization struct{ Credentials struct{ Name, Key string } }
		}
		Groups   []struct{ Rules []alert }
		Template struct {
			Metadata struct{ Annotations map[string]string }
			Spec     struct{ AutomountServiceAccountToken bool }
		}
	}
}

type alert struct {
	Alert, Expr, For    string
	Labels, Annotations map[string]string
}

// find returns the first object of that kind, or a zero one.
func find(objects []object, kind string) object {
	if i := slices.IndexFunc(objects, func(o object) bool { return o.Kind == kind }); i >= 0 {
		return objects[i]
	}
	return object{}
}

// agentSettings returns what the agent makes of the file that the chart gives it.
func agentSettings(objects []object) (config.Agent, error) {
	file := find(objects, "DaemonSet").Spec.Template.Metadata.Annotations["sweepd.io/agent-config"]
	if file == "" {
		return config.Agent{}, errors.New("the pod has no settings")
	}
	return config.Source[config.Agent]{Defaults: config.DefaultAgent}.Parse([]byte(file))
}

func TestPermissionsFollowTheSettings(t *testing.T) {
	const (
		pods, node = "pods[list watch] ", "nodes[get] "
		reports    = "nodereports[get create update] events[create] "
		configz    = "nodes/configz[get] "
		token      = "serviceaccounts/token[create] "
		all        = configz + token + pods + node + reports

		quiet  = "gc: {interval: 0}, report: {interval: 0h0m}"
		limits = ", containerLogMaxSize: 20000000, containerLogMaxFiles: 3"
	)
	for _, test := range []struct{ values, want string }{
		{"config: {}", all},
		{"config: null", all},
		{"config: {gc: null, report: {}}", all},
		{"config: {gc: {interval: null}, report: {interval: null}}", all},
		{`config: {gc: {interval: ""}, report: ""}`, all},
		{"config: {gc: {interval: 0s}, report: {interval: 0.5m}}", all},
		{"config: {gc: {interval: 1d}, report: {interval: 0s}}", configz + token + pods + node},
		{"config: {" + quiet + "}", configz + token + pods + node},
		{"config: {" + quiet + limits + "}", configz + token + pods + node},
		{"apiAccess: false, config: {" + quiet + limits + "}", ""},
		{"config: {" + quiet + limits + ", nodeOverrides: [{nodeSelector: {a: b}, config: {report: {interval: 1m}}}]}", all},
		{"config: {bucket: {url: 's3://logs'}}", all + "nodes[watch] namespaces[get] "},
		{"kubeletAccess: verified", configz + pods + node + reports},
		{"kubeletAccess: none", pods + node + reports},
		{"kubeletAccess: none, config: {" + quiet + "}", pods + node},
	} {
		objects := chart.Objects[object](t, "agent: {"+test.values+"}")
		settings, err := agentSettings(objects)
		program.Must(t, err)
		var rules []string
		for _, object := range objects {
			for _, rule := range object.Rules {
				rules = append(rules, fmt.Sprint(strings.Join(rule.Resources, ","), rule.Verbs, " "))
			}
		}
		want := strings.SplitAfter(test.want, "] ")
		if diff := cmp.Diff(want[:len(want)-1], rules, cmpopts.SortSlices(strings.Compare), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s: %s", test.values, diff)
		}
		for _, override := range settings.NodeOverrides {
			settings = override.Config
		}
		mounted := find(objects, "DaemonSet").Spec.Template.Spec.AutomountServiceAccountToken
		policy := find(objects, "ValidatingAdmissionPolicy").Kind != ""
		if writes := strings.Contains(test.want, reports); mounted != (test.want != "") || policy != writes || settings.Report.Interval > 0 != writes {
			t.Errorf("%s: %+v, token %t, policy %t", test.values, settings.Report, mounted, policy)
		}
	}
}

func TestTheRightsToTrackReadersFollowTheSettings(t *testing.T) {
	rights := []string{"hostPID: true", "allowHostPID: true", `add: ["SYS_PTRACE","DAC_READ_SEARCH"]`,
		`allowedCapabilities: ["SYS_PTRACE","DAC_READ_SEARCH"]`, `appArmorProfile: {"type":"Unconfined"}`}
	const onePool = "nodeOverrides: [{nodeSelector: {a: b}, config: {trackReaders: true}}]"
	for values, want := range map[string]struct{ granted, setting bool }{
		"{}":                              {true, true},
		"{trackReaders: null}":            {true, true},
		"{trackReaders: false}":           {false, false},
		"{config: {trackReaders: false}}": {false, false},

		"{config: {trackReaders: false, " + onePool + "}}": {true, false},
	} {
		values = "{openShift: true, agent: " + values + "}"
		text, err := chart.Render(t, values)
		program.Must(t, err)
		for _, right := range rights {
			if strings.Contains(text, right) != want.granted {
				t.Errorf("%s: want %q: %t", values, right, want.granted)
			}
		}
		settings, err := agentSettings(chart.Objects[object](t, values))
		if err != nil || settings.TrackReaders != want.setting {
			t.Errorf("%s: the agent has trackReaders: %t, %v", values, settings.TrackReaders, err)
		}
	}
}

func TestAnOlderClusterGetsTheAppArmorProfileAsAnAnnotation(t *testing.T) {
	for values, want := range map[string]string{
		"agent: {settingsUpdate: live}":                                      "unconfined",
		"agent: {appArmorProfile: {type: Localhost, localhostProfile: own}}": "localhost/own",
	} {
		text, err := chart.Render(t, values, "--kube-version=1.29.0")
		program.Must(t, err)
		if !strings.Contains(text, "container.apparmor.security.beta.kubernetes.io/sweepd: "+want) || strings.Contains(text, "appArmorProfile") {
			t.Errorf("%s: want only the annotation %s in:\n%s", values, want, text)
		}
	}
}

func TestValuesTakeEffect(t *testing.T) {
	for values, wants := range map[string][]string{
		"agent: {runtime: crio}":     {"unix:///run/crio/crio.sock", `path: "/run/crio"`},
		"agent: {runtime: k3s}":      {"unix:///run/k3s/containerd/containerd.sock", `path: "/run/k3s/containerd"`},
		"agent: {runtime: k0s}":      {"unix:///run/k0s/containerd.sock", `path: "/run/k0s"`},
		"agent: {runtime: microk8s}": {`path: "/var/snap/microk8s/common/run"`},

		"{}": {`"/run/containerd", type: DirectoryOrCreate`, `"/run/crio", type`, `"/run/k0s", type`, `"/run/k3s/containerd", type`},

		"agent: {runtime: crio, config: {nodeOverrides: [{nodeSelector: {a: b}, config: {containerRuntimeEndpoint: /run/own/cri.sock}}]}}": {
			`"/run/crio", type: DirectoryOrCreate`, `"/run/own", type: DirectoryOrCreate`,
		},
		"agent: {logDirs: [/var/log, /data], config: {nodeOverrides: [{nodeSelector: {a: b}, config: {podLogsDir: /data/pods}}]}}": {
			`"/data", type: DirectoryOrCreate`,
		},

		"logAPI: {enabled: true}":                                {"kind: PodDisruptionBudget", "topologyKey: kubernetes.io/hostname", "--bind-address=:9765", "containerPort: 9765"},
		"logAPI: {enabled: true, port: 8443, hostNetwork: true}": {"hostNetwork: true", "maxSurge: 0,", "--bind-address=:8443", "containerPort: 8443"},

		"agent: {mountPropagation: None}":                                                   {"mountPropagation: None"},
		"agent: {settingsUpdate: live}":                                                     {"kind: ConfigMap", "configMap: {name: sweepd}"},
		"agent: {config: {containerRuntimeEndpoint: /run/own/cri.sock}}":                    {`path: "/run/own"`},
		"agent: {logDirs: [/data], config: {podLogsDir: /data/pods}}":                       {`path: "/data"`, `path: "/var/log/containers"`},
		"agent: {capabilities: [CHOWN]}":                                                    {`{drop: [ALL], add: ["SYS_PTRACE","DAC_READ_SEARCH","CHOWN"]}`},
		"agent: {resources: {limits: {memory: 1.5Gi}}}":                                     {"value: 1228MiB"},
		"agent: {resources: {limits: {memory: 200000000}}}":                                 {"value: 152MiB"},
		"agent: {resources: null, updateStrategy: {type: OnDelete}}":                        {"type: OnDelete\n  template"},
		`agent: {config: {metricsBindAddress: ":1", tlsCertFile: a, tlsPrivateKeyFile: b}}`: {"containerPort: 1}", "scheme: HTTPS"},
		"image: {repository: example.org/sweepd, tag: 7, pullPolicy: Never}":                {`"example.org/sweepd:7"`, "imagePullPolicy: Never"},
		"{prometheusRule: {enabled: true, labels: {a: b}}, dashboards: {enabled: true}}":    {"alert: SweepdLogOverLimit", "a: b", "sweepd-agent.json: |"},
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

func TestTheLogAPITakesThePortThatGKEAdmits(t *testing.T) {
	for values, port := range map[string]string{"": "10250", "hostNetwork: true": "9765", "port: 9000": "9000"} {
		text, err := chart.Render(t, "logAPI: {enabled: true, "+values+"}", "--api-versions=networking.gke.io/v1")
		program.Must(t, err)
		if !strings.Contains(text, "--bind-address=:"+port) {
			t.Errorf("%s: the port is not %s", values, port)
		}
	}
}

func TestTheManualsValuesRender(t *testing.T) {
	for _, page := range []string{"install.md", "monitoring.md", "security.md"} {
		examples := strings.Split(manual.Page(t, page), "# values.yaml\n")[1:]
		if len(examples) == 0 {
			t.Errorf("%s has no values", page)
		}
		for _, example := range examples {
			values, _, _ := strings.Cut(example, "```")
			if _, err := chart.Render(t, values); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for values, want := range map[string]string{
		"agnet: {}":             "agnet",
		"image: {repositry: x}": "repositry",
		"agent: {trackReaders: false, config: {trackReaders: true}}": "agent.trackReaders",
		"agent: {appArmorProfile: {type: unconfined}}":               "appArmorProfile",
		"agent: {runtime: docker}":                                   "runtime",
		"agent: {resources: {limit: {}}}":                            "limit",
		"agent: {resources: {limits: {memory: 128m}}}":               "128Mi",
		"agent: {config: {containerLogMonitorPeriod: 1s}}":           "containerLogMonitorPeriod",
		"agent: {config: {containerLogMaxSize: 10MB}}":               "containerLogMaxSize",
		"agent: {config: {containerLogMaxSize: 10}}":                 "containerLogMaxSize",
		"agent: {config: {gc: {interval: 60}}}":                      "interval",
		"controller: {config: {finishedJob: {}}}":                    "finishedJob",
		"agent: {config: {podLogsDir: /data/pods}}":                  "agent.logDirs",
		"agent: {config: {archive: {dir: /archive, ttl: 1h}}}":       "hard links",
		`agent: {config: {metricsBindAddress: "127.0.0.1:9763"}}`:    "probes",
		`agent: {config: {containerRuntimeEndpoint: "tcp://a:1"}}`:   "Unix socket",

		"logAPI: {enabled: true, port: 443}":                      "port",
		"logAPI: {enabled: true, port: 10250, hostNetwork: true}": "the kubelet's port",

		"prometheusRule: {alerts: {SweepdTypo: {enabled: false}}}":                  "SweepdTypo",
		"prometheusRule: {alerts: {SweepdNoAgents: {disabled: true}}}":              "disabled",
		"prometheusRule: {enabled: true, alerts: {SweepdNoAgents: {threshold: 1}}}": "set its expr",
	} {
		if _, err := chart.Render(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", values, err)
		}
	}
}

func TestEachAlertCanBeTuned(t *testing.T) {
	alerts := map[string]alert{}
	for _, group := range find(chart.Objects[object](t, `
controller: {enabled: true}
prometheusRule:
  enabled: true
  runbookURL: https://wiki.example.com/sweepd
  alerts:
    SweepdLogsDropped: {enabled: false}
    SweepdRotatingLate: {threshold: 0.25, for: 1h, labels: {severity: critical, team: nodes}}
    SweepdControllerBacklog: {expr: vector(1) > 9, threshold: 0}
`), "PrometheusRule").Spec.Groups {
		for _, rule := range group.Rules {
			alerts[rule.Alert] = rule
			if got := rule.Annotations["runbook_url"]; got != "https://wiki.example.com/sweepd#"+strings.ToLower(rule.Alert) {
				t.Errorf("%s links to %q", rule.Alert, got)
			}
		}
	}
	late := alerts["SweepdRotatingLate"]
	if !strings.HasSuffix(late.Expr, ")) > 0.25") || late.For != "1h" || fmt.Sprint(late.Labels) != "map[severity:critical team:nodes]" {
		t.Errorf("the tuned alert is %+v", late)
	}
	if _, present := alerts["SweepdLogsDropped"]; present || alerts["SweepdControllerBacklog"].Expr != "vector(1) > 0" || alerts["SweepdNoAgents"].For != "10m" {
		t.Errorf("the alerts are %+v", alerts)
	}
}

func TestTheInstallSaysWhichLimitsToGive(t *testing.T) {
	// Helm renders the notes only beside a cluster, or for this kind of dry run.
	for flags, warns := range map[string]bool{
		"":                               false,
		"--set agent.kubeletAccess=none": true,
		"--set agent.kubeletAccess=none,agent.config.containerLogMaxSize=1Mi":                                     true,
		"--set agent.kubeletAccess=none,agent.config.containerLogMaxSize=1Mi,agent.config.containerLogMaxFiles=3": false,
		"--set agent.kubeletAccess=none,agent.kubeletConfigFile=/var/lib/kubelet/config.yaml":                     false,
	} {
		notes := program.Run(t, "helm", append([]string{"install", "sweepd", chart.Dir(t), "--dry-run=client"}, strings.Fields(flags)...)...)
		if strings.Contains(notes, "--set agent.config.containerLogMaxSize=10Mi") != warns {
			t.Errorf("%s: want a warning: %t", flags, warns)
		}
	}
}
