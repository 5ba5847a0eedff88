package config

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sweepd/sweepd/internal/config/units"
)

const controllerKind = "ControllerConfiguration"

var namespacePattern = regexp.MustCompile(`^[-a-z0-9*?\[\]^]+$`)

// Controller is the configuration of sweepd-controller. The manual explains each field.
type Controller struct {
	Header               `yaml:",inline"`
	DryRun               bool           `yaml:"dryRun"`
	ExcludeNamespaces    []string       `yaml:"excludeNamespaces"`
	MaxDeletesPerSecond  int            `yaml:"maxDeletesPerSecond"`
	LeaderElection       LeaderElection `yaml:"leaderElection"`
	Rules                []Rule         `yaml:"rules"`
	MaxRuleDeletePercent int            `yaml:"maxRuleDeletePercent"`
	FinishedJobs         Finished       `yaml:"finishedJobs"`
	FinishedPods         Finished       `yaml:"finishedPods"`
	Retries              Retries        `yaml:"retries"`
	NodeObjects          NodeObjects    `yaml:"nodeObjects"`
	Expiry               Expiry         `yaml:"expiry"`
	CleanupJobs          CleanupJobs    `yaml:"cleanupJobs"`
	Daemon               `yaml:",inline"`
}

// LeaderElection lets one of several replicas work.
type LeaderElection struct {
	LeaderElect       bool   `yaml:"leaderElect"`
	ResourceNamespace string `yaml:"resourceNamespace"`
}

// Finished says how long finished work stays.
type Finished struct {
	TTLAfterSucceeded units.Duration `yaml:"ttlAfterSucceeded"`
	TTLAfterFailed    units.Duration `yaml:"ttlAfterFailed"`
}

// Enabled reports whether anything is ever removed.
func (f Finished) Enabled() bool { return f != Finished{} }

// Retries bounds the retries of a CronJob's failed run.
type Retries struct {
	MaxAttempts int `yaml:"maxAttempts"`
}

// NodeObjects removes per-node objects whose Node is gone.
type NodeObjects struct {
	Interval        units.Duration `yaml:"interval"`
	MaxStalePercent int            `yaml:"maxStalePercent"`
	Resources       []NodeResource `yaml:"resources"`
}

// NodeResource is one kind of per-node object.
type NodeResource struct {
	Resource      string `yaml:"resource"`
	Namespace     string `yaml:"namespace,omitempty"`
	NodeNameLabel string `yaml:"nodeNameLabel,omitempty"`
}

// DefaultController returns the settings of a controller that is given none.
// It deletes only the retries that it made itself, for a CronJob that asked for them.
func DefaultController() Controller {
	return Controller{
		Header:               Header{APIVersion: apiVersion, Kind: controllerKind},
		ExcludeNamespaces:    []string{"kube-system"},
		MaxDeletesPerSecond:  100,
		MaxRuleDeletePercent: 50,
		LeaderElection:       LeaderElection{LeaderElect: true},
		Retries:              Retries{MaxAttempts: 10},
		NodeObjects:          NodeObjects{Interval: units.Duration(5 * time.Minute), MaxStalePercent: 50},
		Expiry:               Expiry{AnnotationPrefix: "sweepd.io", WarnBefore: units.Duration(time.Hour)},
		CleanupJobs:          CleanupJobs{Enabled: true, DefaultImage: "docker.io/library/busybox:1.37"},
		Daemon:               Daemon{MetricsBindAddress: "127.0.0.1:9764", Logging: Logging{Format: "text"}},
	}
}

func (c Controller) validate() problems {
	var p problems
	c.Header.check(&p, controllerKind)
	c.Daemon.check(&p)
	c.checkExpiry(&p)
	requireNamespacePatterns(&p, "excludeNamespaces", c.ExcludeNamespaces)
	p = append(p, CheckRules(c.Rules)...)
	p.require(c.MaxRuleDeletePercent >= 0 && c.MaxRuleDeletePercent <= 100, "maxRuleDeletePercent", "must be from 1 to 100, or 0 for no limit")
	p.require(c.MaxDeletesPerSecond >= 0, "maxDeletesPerSecond", "must be 1 or more, or 0 for no limit")
	p.require(c.Retries.MaxAttempts >= 0, "retries.maxAttempts", "must be 1 or more, or 0 for no retries")
	requireNamespace(&p, "leaderElection.resourceNamespace", c.LeaderElection.ResourceNamespace)
	c.NodeObjects.check(&p)
	return p
}

func (n NodeObjects) check(p *problems) {
	p.require(n.Interval == 0 || n.Interval.Std() >= time.Second, "nodeObjects.interval", "must be 1s or more, or 0s for no sweeps")
	p.require(n.MaxStalePercent >= 0 && n.MaxStalePercent <= 100, "nodeObjects.maxStalePercent", "must be from 1 to 100, or 0 for no limit")
	for i, entry := range n.Resources {
		field := indexed("nodeObjects.resources", i)
		p.require(len(validation.IsDNS1123Subdomain(entry.Resource)) == 0, field+".resource",
			fmt.Sprintf("%q is not a plural and a group in lower case, such as ciliumnodes.cilium.io", entry.Resource))
		p.require(entry.Resource != "nodes", field+".resource", "must be a kind of object about Nodes, not the Nodes themselves")
		requireNamespace(p, field+".namespace", entry.Namespace)
		p.require(entry.NodeNameLabel == "" || len(validation.IsQualifiedName(entry.NodeNameLabel)) == 0, field+".nodeNameLabel",
			fmt.Sprintf("%q is not the key of a label", entry.NodeNameLabel))
		// Two entries could disagree on which Node an object is about.
		p.require(!slices.ContainsFunc(n.Resources[:i], func(earlier NodeResource) bool {
			return earlier.Resource == entry.Resource && (earlier.Namespace == entry.Namespace || earlier.Namespace == "" || entry.Namespace == "")
		}), field, "covers the same objects as an earlier entry")
	}
}

func requireNamespace(p *problems, field, name string) {
	p.require(name == "" || len(validation.IsDNS1123Label(name)) == 0, field, fmt.Sprintf("%q is not the name of a namespace", name))
}

func requireNamespacePatterns(p *problems, field string, patterns []string) {
	for i, pattern := range patterns {
		_, err := path.Match(pattern, "")
		p.require(err == nil && namespacePattern.MatchString(pattern), indexed(field, i),
			fmt.Sprintf("%q is neither a namespace nor a glob such as openshift-*", pattern))
	}
}
