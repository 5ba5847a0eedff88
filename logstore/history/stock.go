package history

import (
	"errors"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

// Stock is what a run has on disk.
type Stock struct {
	Attempt int
	Files   int
	Bytes   int64
	// Oldest is the time of the first line, and Newest that of the last write. Both are zero if it has no line.
	Oldest, Newest time.Time
	// Ended is when the archive found the run removed from the node, if it has.
	Ended time.Time
	// Dropped is set if the agent has dropped its oldest lines.
	Dropped bool
}

// Stocks describes a container's runs that have files, oldest first. With an error come those that could be read.
func (n Node) Stocks(container logdir.Container) ([]Stock, error) {
	runs, failures := n.Runs(container)
	if len(runs) == 0 && n.hasSymlinks(container) {
		return nil, ErrSymlinks
	}
	var stocks []Stock
	for _, run := range runs {
		stock, err := run.stock()
		if failures = errors.Join(failures, logdir.IgnoreGone(err)); stock.Files > 0 {
			stocks = append(stocks, stock)
		}
	}
	return stocks, failures
}

// stock counts the run's copies too. Whichever has its oldest line tells whether any before that were dropped.
func (r Run) stock() (stock Stock, err error) {
	stock = Stock{Attempt: r.Attempt, Ended: r.ended}
	if r.dir != "" {
		stock, err = r.stockOfDir()
	}
	for _, saved := range r.copies {
		copied, copyErr := Run{RunID: r.RunID, root: r.node.Archive.Root, dir: saved.Dir, isCopy: true}.stockOfDir()
		if copyErr != nil || copied.Oldest.IsZero() {
			continue // It has just expired.
		}
		stock.Files += copied.Files
		stock.Bytes += copied.Bytes
		if stock.Oldest.IsZero() || copied.Oldest.Before(stock.Oldest) {
			stock.Oldest, stock.Dropped = copied.Oldest, copied.Dropped
		}
		if copied.Newest.After(stock.Newest) {
			stock.Newest = copied.Newest
		}
	}
	return stock, err
}

func (r Run) stockOfDir() (Stock, error) {
	r, dir, err := r.open()
	if err != nil {
		return Stock{}, err
	}
	defer dir.Close()
	listed, err := dir.Run(r.LiveName())
	others, _, _ := logrotateFiles(dir, r.LiveName()) // The listing above has the same error.
	listed.Rotated = dir.Order(append(others, listed.Rotated...))

	files := listed.Files()
	stock := Stock{Attempt: r.Attempt, Files: len(files), Bytes: listed.Size(), Ended: r.ended, Dropped: dir.HasDropped(r.LiveName())}
	for _, file := range files {
		if file.Size > 0 && stock.Oldest.IsZero() {
			stock.Oldest = dir.Start(file).UTC()
		}
		if file.Size > 0 && file.Modified.After(stock.Newest) {
			stock.Newest = file.Modified.UTC()
		}
	}
	return stock, err
}
