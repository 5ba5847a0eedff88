package archiver

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/remove"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/settings"
)

// steps is how many fresh listings a run may need: to end it, rename its live file, compress or drop, and remove it.
const steps = 5

// pass brings one container's archived runs up to date.
type pass struct {
	config    Config
	settings  *settings.Settings
	namespace settings.Namespace
	// next is when time alone calls for another pass; zero for never.
	next       time.Time
	hasOpenRun bool
}

func (p *pass) again(at time.Time) {
	if !at.IsZero() && (p.next.IsZero() || at.Before(p.next)) {
		p.next = at
	}
}

// advanceAll returns the runs as it leaves them.
func (p *pass) advanceAll(ctx context.Context, container logdir.Container) ([]archive.Run, error) {
	runs, failures := p.settings.Archive.Runs(container)
	for step := 0; step < steps && ctx.Err() == nil && !p.settings.ObserveOnly; step++ {
		changed := false
		p.hasOpenRun = false
		for _, run := range runs {
			did, err := p.advance(ctx, run)
			changed = changed || did
			failures = errors.Join(failures, logdir.IgnoreGone(err))
		}
		if !changed {
			break
		}
		var err error
		runs, err = p.settings.Archive.Runs(container)
		failures = errors.Join(failures, err)
	}
	return runs, failures
}

// advance takes a run's next step, and reports whether there was one.
func (p *pass) advance(ctx context.Context, run archive.Run) (bool, error) {
	store := p.settings.Archive
	switch {
	case run.Kind == archive.Open:
		ended, err := store.EndIfGone(p.config.Logs, run, time.Now())
		if ended || err != nil {
			return ended && err == nil, err
		}
		p.hasOpenRun = true
	case len(run.Files()) == 0:
		return false, store.RemoveIfEmpty(run)
	case run.Live != nil:
		err := store.Retire(run)
		return err == nil, err
	}

	plan := retention.PlanRun(p.describe(run))
	p.again(plan.Next)
	if len(plan.Drop)+len(plan.Compress) == 0 {
		return false, nil
	}
	dir, err := store.Root.Open(run.Dir)
	if err != nil {
		return false, err
	}
	defer dir.Close()
	return p.carryOut(ctx, dir, plan)
}

// describe leaves out the files that are still in podLogsDir: they go from there.
func (p *pass) describe(run archive.Run) retention.Run {
	policy := p.namespace.Policy
	described := retention.Run{Files: run.Own(), Now: time.Now()}
	described.Limits.MaxAge = policy.Node.MaxAge
	if run.MaxAge > 0 {
		described.Limits.MaxAge = min(run.MaxAge, cmp.Or(policy.Node.MaxAge, run.MaxAge))
	}
	if run.Kind != archive.Open {
		described.Expires = p.expiry(run)
		described.Compression.On = p.settings.CompressionLevel > 0
		return described
	}
	// What the kubelet has pruned counts with the files that it has not.
	if !p.settings.LimitsUnknown {
		shared := len(run.Rotated) - len(described.Files.Rotated)
		described.Limits.MaxFiles = max(max(policy.Node.MaxFiles, policy.FilesCeiling)-shared, 0) + 1
	}
	return described
}

// expiry is zero where the archive has been turned off, which deletes nothing.
func (p *pass) expiry(run archive.Run) time.Time {
	if run.Kind == archive.Held || p.namespace.ArchiveTTL == 0 {
		return run.Until
	}
	return run.At.Add(p.namespace.ArchiveTTL)
}

func (p *pass) carryOut(ctx context.Context, dir *logdir.Dir, plan retention.Plan) (changed bool, failures error) {
	note := func(err error) {
		changed = changed || err == nil
		if errors.Is(err, logdir.ErrStillWritten) || errors.Is(err, logdir.ErrChanged) {
			p.again(time.Now().Add(time.Second))
		} else {
			failures = errors.Join(failures, logdir.IgnoreGone(err))
		}
	}
	for _, drop := range plan.Drop {
		note(p.config.Remover.Drop(remove.Place{Dir: dir}, drop.Segment, drop.Reason))
	}
	for _, task := range plan.Compress {
		note(p.compress(ctx, dir, task.File))
	}
	return changed, failures
}

func (p *pass) compress(ctx context.Context, dir *logdir.Dir, file logdir.File) error {
	if holders, err := dir.Holders(file.Name); err != nil || holders == logdir.Writers {
		return cmp.Or(err, logdir.ErrStillWritten)
	}
	_, err := p.config.Compressor.Compress(ctx, dir, file, retention.Run{}.Room())
	return err
}
