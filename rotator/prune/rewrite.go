package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator/retention"
	"github.com/sweepd/sweepd/rotator/telemetry"
)

const (
	writerPoll = 20 * time.Millisecond
	readerPoll = time.Second
	// spareBytes stay free, so that a compressed file never takes the room that was proved for a reopen.
	spareBytes = 2 << 20
	// quietRate is the bytes a second below which a node can afford denser files: they then cost it 0.1% of a core more.
	quietRate = 512 << 10
	// largestDense keeps a worker from being long with one file, as one that the kubelet has left.
	largestDense = 64 << 20
)

// rewrite does the slow part of a plan. It changes one file, so that containers take turns.
func (p *Pruner) rewrite(ctx context.Context, r run, plan retention.Plan) (changed bool, err error) {
	if p.node.Settings.Load().ObserveOnly {
		return false, nil
	}
	changed, err = p.rewriteOne(ctx, r, plan)
	if errors.Is(err, logdir.ErrChanged) {
		changed, err = true, nil
	}
	// One failure may be chance, and dropping cannot be undone.
	fails := logdir.IgnoreGone(err) != nil && ctx.Err() == nil && p.Slow.Retries(r.target) > 0 && r.target.Run != nil
	failed := p.notesOf(r.target).compressionFails.Swap(fails)
	return changed || fails != failed, err
}

func (p *Pruner) rewriteOne(ctx context.Context, r run, plan retention.Plan) (changed bool, failure error) {
	if r.Files.Unfinished {
		defer p.lock(r.Place)()
		err := r.Dir.Mend(r.Live)
		return err == nil, err
	}
	var err error
	for _, task := range plan.Compress {
		if changed, err = p.compress(ctx, r, task); changed {
			return true, failure
		}
		failure = cmp.Or(failure, err)
	}
	if trim := plan.Trim; trim != nil {
		if err = p.checkSpace(r.Dir, *trim.Segment.Gzip, trim.Segment.Gzip.Size-trim.Bytes); err == nil {
			var trimmed int64
			trimmed, err = p.Trim(r.Place, *trim)
			changed = trimmed > 0
		}
		failure = cmp.Or(failure, err)
	}
	if plan.Join != nil && !changed {
		changed, err = p.join(r, *plan.Join)
		failure = cmp.Or(failure, err)
	}
	return changed, failure
}

func (p *Pruner) compress(ctx context.Context, r run, task retention.Compress) (changed bool, err error) {
	inArchive := r.target.Run == nil
	holders, err := r.Dir.Holders(task.File.Name)
	switch {
	case err != nil:
	case holders == logdir.Writers:
		err = logdir.ErrStillWritten
	case holders == logdir.Readers && task.WaitForReaders && !inArchive:
		p.Slow.AddAfter(r.target, readerPoll)
		return false, nil
	default:
		err = p.compressFile(ctx, r, task.File)
	}

	switch {
	case err == nil:
		return true, nil
	case errors.Is(err, logdir.ErrStillWritten):
		p.Slow.AddAfter(r.target, min(max(writerPoll, time.Since(task.File.Changed)/4), readerPoll))
		return false, nil
	case errors.Is(err, logdir.ErrConflict) && !inArchive:
		p.giveUp(r, task.File.Name, err)
		return true, nil
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrExist):
		return true, nil // The kubelet or the quick queue was quicker.
	}
	return false, err
}

func (p *Pruner) compressFile(ctx context.Context, r run, file logdir.File) error {
	if err := p.checkSpace(r.Dir, file, file.Size/4); err != nil {
		return err
	}
	level := p.levelFor(file)
	var deflated []logdir.Deflated
	if c := r.target.Run; c != nil {
		c.Compressing.Lock()
		defer c.Compressing.Unlock()
		deflated = p.node.Queues.Upload.Deflated(c, r.Dir, file, level)
	}
	plain, compressed, err := r.Dir.Compress(ctx, file.Name, level, r.Room(), deflated...)
	if err == nil {
		p.node.Report.Compressed(plain.Size, compressed.Size)
		p.node.Freed.Add(plain.Size)
		p.notesOf(r.target).whole.add(compressed)
	}
	return err
}

func (p *Pruner) levelFor(file logdir.File) int {
	settings := p.node.Settings.Load()
	if settings.QuietCompressionLevel == 0 || file.Size > largestDense {
		return settings.CompressionLevel
	}
	rate, now := 0.0, time.Now()
	for _, container := range p.node.Index.All() {
		rate += container.State().Live.HighRate(now)
	}
	if rate >= quietRate {
		return settings.CompressionLevel
	}
	return settings.QuietCompressionLevel
}

// checkSpace fails if writing that much would take the disk's last blocks, which would cost the containers lines.
func (p *Pruner) checkSpace(dir *logdir.Dir, file logdir.File, bytes int64) error {
	size, free, err := p.node.Logs.Space()
	if err == nil && free < bytes+min(spareBytes, size/16) {
		return fmt.Errorf("compress %s: %w", dir.Path(file.Name), syscall.ENOSPC)
	}
	return nil
}

// giveUp notes that a rotated file in podLogsDir can be neither compressed nor joined.
func (p *Pruner) giveUp(r run, stem string, err error) {
	p.notesOf(r.target).markUnusable(stem)
	p.node.Report.Fail(telemetry.Compress, err, r.target.Run.Attr())
}
