// Package catchup hands a collector the lines that it missed. They stay in the run's own rotated files, and are
// copied at the collector's pace into a second file that its glob matches.
package catchup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

// formatVersion is that of the backlog's file.
const formatVersion = 1

// Range is a part of one log file.
type Range struct {
	// File is the time of the file's first record, which outlasts renaming, compressing and joining.
	File time.Time `json:"file"`
	// From and To are offsets in the plain file. They need not be the ends of records.
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Since and Until are the times of its first and last records, and Modified is the file's time stamp.
	Since    time.Time `json:"since"`
	Until    time.Time `json:"until"`
	Modified time.Time `json:"modified"`
	// Familiar is true if the collector may know a file that begins with these bytes.
	Familiar bool `json:"familiar,omitempty"`
	// Checked is true once the lines that are split at its ends were sought. SplitPart marks what was added for one.
	Checked   bool `json:"checked,omitempty"`
	SplitPart bool `json:"splitPart,omitempty"`
}

// Size returns its length in bytes.
func (r Range) Size() int64 { return r.To - r.From }

func (r Range) isOwedOf(file time.Time) bool { return r.File.Equal(file) && !r.SplitPart }

// stored is what outlasts the agent.
type stored struct {
	Version int     `json:"version"`
	Owed    []Range `json:"owed"`
	// File and Link are empty while there is no catch-up file. Owed begins at the offset Delivered in it.
	File      string `json:"file,omitempty"`
	Link      string `json:"link,omitempty"`
	Delivered int64  `json:"delivered,omitempty"`
	// Head is the start of the oldest log file that the catch-up file has had lines of. Its first ones stay while it does.
	Head time.Time `json:"head,omitzero"`
}

// Backlog is what one run owes its collectors. It is for one goroutine at a time.
type Backlog struct {
	attempt int
	stored
	savedAt time.Time
	// file is nil while there is no catch-up file.
	file   *file
	source source
}

// New returns an empty backlog for the run with that number.
func New(attempt int) *Backlog {
	return &Backlog{attempt: attempt, source: source{live: logdir.LiveName(attempt)}}
}

// Load returns the backlog that the last agent left, or an empty one. Even with an error, the backlog can be used.
func Load(dir *logdir.Dir, attempt int) (*Backlog, error) {
	b := New(attempt)
	err := b.load(dir)
	return b, errors.Join(err, b.removeLeftovers(dir))
}

func (b *Backlog) load(dir *logdir.Dir) error {
	content, err := dir.ReadBacklog(b.attempt)
	if err != nil {
		return logdir.IgnoreGone(err)
	}
	var found stored
	if err := json.Unmarshal(content, &found); err != nil || found.Version != formatVersion {
		return fmt.Errorf("the list of lines owed to a collector in %s is damaged or of a later format, so they are not caught up", dir.Path(""))
	}
	b.stored = found
	if b.File == "" {
		return nil
	}
	opened, err := dir.OpenCatchUp(b.File)
	if err == nil {
		b.file, err = newFile(opened)
	}
	if err != nil {
		return errors.Join(logdir.IgnoreGone(err), b.Stop(dir))
	}
	if b.Link != "" {
		_ = os.Symlink(dir.Path(b.File), b.Link) // It is there, unless the last agent died just before making it.
	}
	return nil
}

// removeLeftovers removes a catch-up file that an agent made just before it died.
func (b *Backlog) removeLeftovers(dir *logdir.Dir) error {
	names, failures := dir.Names()
	for _, name := range names {
		attempt, isOurs := logdir.CatchUpRun(name)
		if isOurs && attempt == b.attempt && name != b.File && !logdir.IsStaged(name) {
			failures = errors.Join(failures, logdir.IgnoreGone(dir.Remove(name)))
		}
	}
	return failures
}

// RemoveOrphans removes what was left for runs that are gone. inUse reports whether a run still has a Backlog.
func RemoveOrphans(dir *logdir.Dir, inUse func(attempt int) bool) error {
	names, failures := dir.Names()
	for _, name := range names {
		attempt, isOurs := logdir.CatchUpRun(name)
		if !isOurs || inUse(attempt) {
			continue
		}
		if run, err := dir.Run(logdir.LiveName(attempt)); err == nil && len(run.Files()) == 0 {
			failures = errors.Join(failures, logdir.IgnoreGone(dir.Remove(name)))
		}
	}
	return failures
}

func (b *Backlog) save(dir *logdir.Dir) error {
	b.savedAt = time.Now()
	if len(b.Owed) == 0 && b.File == "" {
		return dir.RemoveBacklog(b.attempt)
	}
	b.Version = formatVersion
	content, err := json.Marshal(b.stored)
	if err != nil {
		return err
	}
	return dir.WriteBacklog(b.attempt, content)
}

// Add owes more lines. They are owed even if it fails, but then not after the agent's restart.
func (b *Backlog) Add(dir *logdir.Dir, ranges []Range) error {
	for _, added := range ranges {
		// An agent that died just after adding a range leaves the next one to add it again, perhaps from an earlier offset.
		covers := func(r Range) bool { return r.isOwedOf(added.File) && r.From < added.To && r.To >= added.To }
		if !slices.ContainsFunc(b.Owed, covers) {
			b.Owed = append(b.Owed, added)
		}
	}
	return b.save(dir)
}

// Owes reports whether any of the file whose first record has that time is owed.
func (b *Backlog) Owes(file time.Time) bool {
	return slices.ContainsFunc(b.Owed, func(r Range) bool { return r.isOwedOf(file) })
}

// Bytes returns how much is owed.
func (b *Backlog) Bytes() (bytes int64) {
	for _, r := range b.Owed {
		bytes += r.Size()
	}
	return bytes
}

// NeededFrom returns a time no later than the first record, or the time stamp, of any file with owed lines. It is zero if there are none.
func (b *Backlog) NeededFrom() time.Time {
	var times []time.Time
	for _, r := range b.Owed {
		times = append(times, r.File, r.Modified)
	}
	if len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// DropBefore gives up the ranges whose files began before the oldest line that is kept, and returns them.
func (b *Backlog) DropBefore(dir *logdir.Dir, oldest time.Time) (lost []Range, err error) {
	for next := b.firstUnwritten(); next < len(b.Owed); {
		if !b.Owed[next].File.Before(oldest) {
			next++
			continue
		}
		lost = append(lost, b.Owed[next])
		b.Owed = slices.Delete(b.Owed, next, next+1)
	}
	if len(lost) == 0 {
		return nil, nil
	}
	return lost, b.save(dir)
}

// Abandon gives up all that is owed. dir is nil if the directory is gone.
func (b *Backlog) Abandon(dir *logdir.Dir) error {
	b.Owed = nil
	b.source.release()
	return b.Stop(dir)
}

// Keep holds the files of a run that has ended within reach, since the kubelet may remove them at any time.
func (b *Backlog) Keep(dir *logdir.Dir) error {
	err := b.source.keep(dir)
	if errors.Is(err, logdir.ErrChanged) || errors.Is(err, fs.ErrNotExist) {
		return nil // The next call has them.
	}
	return err
}

// Release undoes Keep.
func (b *Backlog) Release() { b.source.release() }

// Close releases all descriptors, and leaves the files as they are.
func (b *Backlog) Close() {
	b.source.close()
	b.source.release()
	if b.file != nil {
		_ = b.file.Close()
	}
}

// cursor returns the range that is to be written next, and how much of it is in the catch-up file.
func (b *Backlog) cursor() (index int, written int64) {
	if b.file != nil {
		written = b.file.size - b.Delivered
	}
	for index < len(b.Owed) && written >= b.Owed[index].Size() {
		written -= b.Owed[index].Size()
		index++
	}
	return index, written
}

// firstUnwritten returns the index of the first range whose copying has not begun.
func (b *Backlog) firstUnwritten() int {
	index, written := b.cursor()
	if written > 0 || b.source.isOpen() {
		index++
	}
	return min(index, len(b.Owed))
}
