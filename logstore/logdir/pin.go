package logdir

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Pin keeps a file's lines within reach, whatever becomes of its name. It does not count as a reader.
type Pin struct {
	// File is as it was listed. Bytes that were added since are not part of the pin.
	File File
	path *os.File
}

// Pin fails with ErrChanged if another file has the name by now.
func (d *Dir) Pin(file File) (Pin, error) {
	fd, err := unix.Openat(d.fd, file.Name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return Pin{}, &fs.PathError{Op: "pin", Path: d.Path(file.Name), Err: err}
	}
	pin := Pin{File: file, path: os.NewFile(uintptr(fd), d.Path(file.Name))}
	if now, err := Describe(pin.path); err != nil || now.Inode != file.Inode {
		pin.Release()
		return Pin{}, &fs.PathError{Op: "pin", Path: d.Path(file.Name), Err: ErrChanged}
	}
	return pin, nil
}

// PinRotated pins a rotated file as it is now: plain, or else compressed.
func (d *Dir) PinRotated(stem string) (pin Pin, err error) {
	for _, name := range []string{stem, stem + gzipSuffix} {
		var file File
		if file, err = d.Stat(name); err == nil {
			pin, err = d.Pin(file)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return pin, err
}

// Release lets the file go.
func (p Pin) Release() { _ = p.path.Close() }

// IsUnlinked reports whether the file has lost its last name, so that only the pin keeps its blocks in use.
func (p Pin) IsUnlinked() bool {
	var stat unix.Stat_t
	return unix.Fstat(int(p.path.Fd()), &stat) == nil && stat.Nlink == 0
}

// Start returns the time of its first record, or zero.
func (p Pin) Start() time.Time {
	file, err := p.open()
	if err != nil {
		return time.Time{}
	}
	defer file.Close()
	if IsGzip(p.File.Name) {
		return startOfGzip(file)
	}
	return StartOfPlain(file)
}

// Piece is the lines of one or more rotations: a plain file, or whole members of a compressed one.
type Piece struct {
	Pin      Pin
	From, To int64
	// Start is the time of its first record. Rotations sets it.
	Start time.Time
}

// Whole returns the file as one piece.
func (p Pin) Whole() Piece { return Piece{Pin: p, To: p.File.Size} }

// Rotations returns a piece for each rotation that the file holds.
func (p Pin) Rotations() (pieces []Piece, err error) {
	file, err := p.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if !IsGzip(p.File.Name) {
		return []Piece{{Pin: p, To: p.File.Size, Start: StartOfPlain(file)}}, nil
	}
	for member := range Members(file, 0, p.File.Size) {
		if last := len(pieces) - 1; last >= 0 {
			pieces[last].To = member.Offset
		}
		pieces = append(pieces, Piece{Pin: p, From: member.Offset, To: p.File.Size, Start: member.Start})
	}
	return pieces, nil
}

// AddCopy writes a piece as a run's next compressed file. Of a plain file, an unfinished last record is left out.
func (d *Dir) AddCopy(ctx context.Context, live string, piece Piece, level int) error {
	source, err := piece.Pin.open()
	if err != nil {
		return err
	}
	defer source.Close()
	write := func(to io.Writer) error {
		_, err := io.Copy(to, interruptible{ctx.Err, io.NewSectionReader(source, piece.From, piece.To-piece.From)})
		return err
	}
	if !IsGzip(piece.Pin.File.Name) {
		if piece.To, err = endOfLastRecord(source, piece.To); err != nil || piece.To == 0 {
			return err
		}
		write = func(to io.Writer) error { return deflate(ctx, to, io.NewSectionReader(source, 0, piece.To), level) }
	}

	names, err := d.Names()
	if err != nil {
		return err
	}
	name := nextName(live, names, piece.Pin.File.Modified) + gzipSuffix
	file, err := d.writeNameless(name, source, write)
	if err != nil {
		return err
	}
	defer file.Close() // Sync has reported any error by then.
	if err := d.name(file, name); err != nil {
		return err
	}
	return d.change("sync directory", "", d.file.Sync)
}

// endOfLastRecord looks back further than a runtime's longest record. Without a line break there, it returns size.
func endOfLastRecord(file *os.File, size int64) (int64, error) {
	tail := make([]byte, min(size, LongestRecord))
	from := size - int64(len(tail))
	if _, err := file.ReadAt(tail, from); err != nil {
		return 0, err
	}
	if end := int64(bytes.LastIndexByte(tail, '\n')) + 1; end > 0 || from == 0 {
		return from + end, nil
	}
	return size, nil
}
