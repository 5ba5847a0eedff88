package config

import (
	"fmt"
	"slices"
	"time"

	"github.com/sweepd/sweepd/internal/config/units"
)

// minInterval keeps a fleet of agents from flooding the API server. Less is raised and not refused, since a release took it.
const minInterval = time.Second

// Period is the time between two passes, or zero for none.
func (g GC) Period() time.Duration { return atLeastMinInterval(g.Interval) }

// Period is the least time between two writes of the report, or zero for none.
func (r Report) Period() time.Duration { return atLeastMinInterval(r.Interval) }

func atLeastMinInterval(interval units.Duration) time.Duration {
	if interval == 0 {
		return 0
	}
	return max(interval.Std(), minInterval)
}

// Warnings implements Settings.
func (a Agent) Warnings() []Problem {
	var p problems
	raised := fmt.Sprintf("is raised to %s, to spare the API server", minInterval)
	p.require(a.GC.Period() == a.GC.Interval.Std(), "gc.interval", raised)
	p.require(a.Report.Period() == a.Report.Interval.Std(), "report.interval", raised)
	inherited := slices.Clone(p)
	for i, override := range a.NodeOverrides {
		for _, warning := range override.Config.Warnings() {
			p.require(slices.Contains(inherited, warning), indexed("nodeOverrides", i)+".config."+warning.Field, warning.Detail)
		}
	}
	return p
}

// Warnings implements Settings.
func (c Controller) Warnings() []Problem {
	var p problems
	outlivesPod := func(key string, job, pod units.Duration) {
		kept := "for " + job.String()
		if job == 0 {
			kept = "for good"
		}
		p.require(pod == 0 || job != 0 && pod >= job, "finishedPods."+key,
			fmt.Sprintf("removes a Job's pods, and so their logs, after %s, while finishedJobs.%s keeps the Job %s", pod, key, kept))
	}
	outlivesPod("ttlAfterSucceeded", c.FinishedJobs.TTLAfterSucceeded, c.FinishedPods.TTLAfterSucceeded)
	outlivesPod("ttlAfterFailed", c.FinishedJobs.TTLAfterFailed, c.FinishedPods.TTLAfterFailed)

	// A release took these names, so they are no errors here.
	for i, name := range c.Expiry.Resources {
		p.require(resourceProblem(name) == "", indexed("expiry.resources", i), resourceProblem(name))
	}
	for i, entry := range c.NodeObjects.Resources {
		p.require(resourceProblem(entry.Resource) == "", indexed("nodeObjects.resources", i)+".resource", resourceProblem(entry.Resource))
	}
	for i, rule := range c.Rules {
		p.require(rule.KeepLast == 0 || rule.GroupBy != "" || rule.IncludeManaged || rule.Resource == "pods", indexed("rules", i)+".keepLast",
			"groups by owner, but an object with an owner matches only with includeManaged: set that, or groupBy")
	}
	return p
}
