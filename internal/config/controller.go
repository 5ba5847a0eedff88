package config

import (
	"time"

	"github.com/sweepd/sweepd/internal/units"
)

const controllerKind = "ControllerConfiguration"

// Controller is the configuration of sweepd-controller. The manual's settings page explains each field.
type Controller struct {
	Header              `yaml:",inline"`
	DryRun              bool           `yaml:"dryRun"`
	ExcludeNamespaces   []string       `yaml:"excludeNamespaces"`
	MaxDeletesPerSecond int            `yaml:"maxDeletesPerSecond"`
	LeaderElection      LeaderElection `yaml:"leaderElection"`
	FinishedJobs        Finished       `yaml:"finishedJobs"`
	FinishedPods        Finished       `yaml:"finishedPods"`
	Retries             Retries        `yaml:"retries"`
	NodeObjects         NodeObjects    `yaml:"nodeObjects"`
	Expiry              Expiry         `yaml:"expiry"`
	CleanupJobs         CleanupJobs    `yaml:"cleanupJobs"`
	Daemon              `yaml:",inline"`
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
	Namespace     string `yaml:"namespace"`
	NodeNameLabel string `yaml:"nodeNameLabel"`
}

// DefaultController returns the settings of a controller that is given none.
func DefaultController() Controller {
	return Controller{
		Header:              Header{APIVersion: apiVersion, Kind: controllerKind},
		ExcludeNamespaces:   []string{"kube-system"},
		MaxDeletesPerSecond: 100,
		LeaderElection:      LeaderElection{LeaderElect: true},
		FinishedJobs:        Finished{TTLAfterSucceeded: units.Duration(24 * time.Hour), TTLAfterFailed: units.Duration(72 * time.Hour)},
		Retries:             Retries{MaxAttempts: 10},
		NodeObjects:         NodeObjects{Interval: units.Duration(5 * time.Minute), MaxStalePercent: 50},
		Expiry:              Expiry{AnnotationPrefix: "sweepd.io", WarnBefore: units.Duration(time.Hour)},
		CleanupJobs:         CleanupJobs{DefaultImage: "docker.io/library/busybox:1.37"},
		Daemon:              Daemon{MetricsBindAddress: "127.0.0.1:9764", Logging: Logging{Format: "text"}},
	}
}

func (c Controller) validate() problems {
	var p problems
	c.Header.check(&p, controllerKind)
	c.Daemon.check(&p)
	c.checkExpiry(&p)
	for i, namespace := range c.ExcludeNamespaces {
		p.require(namespace != "", indexed("excludeNamespaces", i), "must name a namespace")
	}
	return p
}
