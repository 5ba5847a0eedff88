package prune

import (
	"cmp"
	"errors"
	"time"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/tracker"
)

// listArchived describes a container's archived runs, but for one whose live file endRuns has yet to rename.
func (p *Pruner) listArchived(target tracker.Target) (listed []run, failures error) {
	settings := p.node.Settings.Load()
	container, isContainer := logdir.ParseContainer(target.Archived)
	if !isContainer || settings.Archive == nil {
		return nil, nil
	}
	runs, failures := p.Recount(settings.Archive, container)
	for _, archived := range runs {
		if archived.Kind != archive.Open && archived.Live != nil {
			continue
		}
		dir, err := settings.Archive.Root.Open(archived.Dir)
		if err != nil {
			failures = errors.Join(failures, logdir.IgnoreGone(err))
			continue
		}
		listed = append(listed, run{Run: describeArchived(archived, settings), Place: Place{Dir: dir}, target: target})
	}
	return listed, failures
}

// describeArchived leaves out the files that are still in podLogsDir: they go from there.
func describeArchived(run archive.Run, settings *tracker.Settings) retention.Run {
	namespace := settings.For(run.Container.Pod.Namespace)
	described := retention.Run{Files: run.Own(), Now: time.Now()}
	described.Limits.MaxAge = namespace.MaxAge
	if run.MaxAge > 0 {
		described.Limits.MaxAge = min(run.MaxAge, cmp.Or(namespace.MaxAge, run.MaxAge))
	}
	if run.Kind != archive.Open {
		described.Expires = expiry(run, namespace.ArchiveTTL)
		described.Compression.On = settings.CompressionLevel > 0
		return described
	}
	// What the kubelet has pruned counts with the files that it has not.
	if !settings.LimitsUnknown {
		shared := len(run.Rotated) - len(described.Files.Rotated)
		described.Limits.MaxFiles = max(max(namespace.MaxFiles, namespace.MaxFilesCeiling)-shared, 0) + 1
	}
	return described
}

// expiry is zero where the archive has been turned off, which deletes nothing.
func expiry(run archive.Run, ttl time.Duration) time.Time {
	if run.Kind == archive.Held || ttl == 0 {
		return run.Until
	}
	return run.At.Add(ttl)
}
