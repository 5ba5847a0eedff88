package logdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// journalPrefix starts the name of an empty file that records a join in progress.
	journalPrefix = ".joining:"
	// trimPrefix names a trimmed file just before it takes its original's place, and the original just after.
	trimPrefix = ".trimming:"
)

// ErrChanged means that a file is no longer as it was listed.
var ErrChanged = errors.New("the file has changed since it was listed")

// journal says that newer is being appended to older, which had size bytes before.
type journal struct {
	older, newer string
	size         int64
}

func (j journal) name() string {
	return fmt.Sprintf("%s%s:%s:%d", journalPrefix, j.older, j.newer, j.size)
}

func parseJournal(name string) (journal, bool) {
	rest, isJournal := strings.CutPrefix(name, journalPrefix)
	if !isJournal {
		return journal{}, false
	}
	fields := strings.Split(rest, ":")
	if len(fields) != 3 {
		return journal{}, false
	}
	older, olderOK := parseRotated(fields[0])
	newer, newerOK := parseRotated(fields[1])
	size, err := strconv.ParseUint(fields[2], 10, 63)
	valid := olderOK && newerOK && older.gzip && newer.gzip && err == nil
	return journal{older: fields[0], newer: fields[1], size: int64(size)}, valid
}

// scratchOf returns the live name of the run that a journal or a trim's scratch file belongs to.
func scratchOf(name string) (live string, ok bool) {
	subject, ok := strings.CutPrefix(name, trimPrefix)
	if j, isJournal := parseJournal(name); isJournal {
		subject, ok = j.older, true
	}
	if !ok {
		return "", false
	}
	parsed, ok := parseRotated(subject)
	return parsed.live, ok
}

// Join appends a compressed file to the one before it, and removes it. Appending costs only the newer file's
// bytes, however long the history is. Until the newer file is gone, a journal holds the older one's length:
// listings go by that length, and Mend cuts the file back to it. release removes the newer file's other names.
func (d *Dir) Join(older, newer File, release func() error) error {
	source, err := d.openUnchanged(newer, unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := d.openUnchanged(older, unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer target.Close() // Sync has reported any error by then.

	j := journal{older: older.Name, newer: newer.Name, size: older.Size}
	if err := d.CreateLike(j.name(), older.Name); err != nil {
		return err
	}
	err = d.steps(older.Name,
		step{"sync directory", d.file.Sync},
		step{"append to", func() error {
			_, err := io.Copy(io.NewOffsetWriter(target, older.Size), source)
			return err
		}},
		step{"set the times of", func() error { return setModified(target, newer) }},
		step{"sync", target.Sync},
		step{"release the file joined to", func() error {
			if now, err := d.Stat(older.Name); err != nil || now.Inode != older.Inode {
				return ErrChanged // It was pruned meanwhile, and the newer lines must not go with it.
			}
			return release()
		}},
	)
	if err == nil {
		_ = unix.Fadvise(int(target.Fd()), 0, 0, unix.FADV_DONTNEED)
		err = IgnoreGone(d.Remove(newer.Name))
	}
	return errors.Join(err, d.closeJournal(j))
}

// closeJournal takes an unfinished join back, and removes the journal.
func (d *Dir) closeJournal(j journal) error {
	// A power cut must not bring the newer file back once the journal is gone.
	if err := d.change("sync directory", "", d.file.Sync); err != nil {
		return err
	}
	_, err := d.Stat(j.newer)
	if err == nil {
		err = d.cutBack(j)
	}
	if IgnoreGone(err) != nil {
		return err
	}
	return IgnoreGone(d.Remove(j.name()))
}

func (d *Dir) cutBack(j journal) error {
	older, err := d.Stat(j.older)
	if err != nil || older.Size <= j.size {
		return err
	}
	target, err := d.openUnchanged(older, unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer target.Close()
	return d.steps(j.older,
		step{"cut back", func() error { return target.Truncate(j.size) }},
		step{"set the times of", func() error { return setModified(target, older) }},
		step{"sync", target.Sync},
	)
}

// Trim removes the oldest members of a compressed file, at least that many bytes of them, and returns
// how many. It returns zero if no member would be left.
func (d *Dir) Trim(compressed File, bytes int64) (int64, error) {
	source, err := d.openUnchanged(compressed, unix.O_RDONLY)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	var offset int64
	for member := range Members(source, max(bytes, 1), compressed.Size) {
		offset = member.Offset
		break
	}
	if offset == 0 {
		return 0, nil
	}

	scratch := trimPrefix + compressed.Name
	rest, err := d.writeNameless(scratch, source, func(to io.Writer) error {
		_, err := io.Copy(to, io.NewSectionReader(source, offset, compressed.Size-offset))
		return err
	})
	if err != nil {
		return 0, err
	}
	defer rest.Close()
	if err := d.name(rest, scratch); err != nil {
		return 0, err
	}
	// Unlike a rename, an exchange cannot bring back a file that was pruned meanwhile.
	if err := d.Exchange(scratch, compressed.Name); err != nil {
		return 0, errors.Join(err, d.Remove(scratch))
	}
	return offset, d.Remove(scratch)
}

// Mend clears up after a join or a trim that a crash cut short. Neither may be running.
func (d *Dir) Mend(live string) error {
	names, failures := d.Names()
	for _, name := range names {
		if owner, isScratch := scratchOf(name); !isScratch || owner != live {
			continue
		}
		if j, isJournal := parseJournal(name); isJournal {
			failures = errors.Join(failures, d.closeJournal(j))
		} else {
			failures = errors.Join(failures, IgnoreGone(d.Remove(name)))
		}
	}
	return failures
}

func (d *Dir) openUnchanged(listed File, access int) (*os.File, error) {
	file, err := d.open(listed.Name, access)
	if err != nil {
		return nil, err
	}
	if now, err := Describe(file); err != nil || now.Inode != listed.Inode || now.Size != listed.Size {
		_ = file.Close()
		return nil, &fs.PathError{Op: "open", Path: d.Path(listed.Name), Err: ErrChanged}
	}
	return file, nil
}

func setModified(file *os.File, like File) error {
	return os.Chtimes(procPath(file), like.Modified, like.Modified)
}
