package logdir

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/logstore/record"
)

// LongestRecord is more than any runtime writes as one record by default.
const LongestRecord = 64 << 10

// Identity tells a file from all others, for as long as it exists.
type Identity struct{ Device, Inode uint64 }

// IdentityOf returns the identity of an open file, or zero.
func IdentityOf(fd int) Identity {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat)
	return Identity{Device: stat.Dev, Inode: stat.Ino}
}

// Identity returns that of the pinned file.
func (p Pin) Identity() Identity { return IdentityOf(int(p.path.Fd())) }

// Describe returns how the pinned file looks now.
func (p Pin) Describe() (File, error) { return Describe(p.path) }

// IsWritten reports whether the runtime may still add to a pinned file.
func (d *Dir) IsWritten(p Pin) bool {
	file, err := p.open()
	if err != nil {
		return true
	}
	defer file.Close()
	holders, _ := d.HoldersOf(file, settledAfter)
	return holders == Writers
}

// TimeAt returns the time of the record that has this byte of a plain file, or zero.
func (p Pin) TimeAt(offset int64) time.Time {
	const longestStamp = 64
	file, err := p.open()
	if err != nil {
		return time.Time{}
	}
	defer file.Close()
	before := min(offset, LongestRecord)
	window := make([]byte, before+longestStamp)
	n, _ := file.ReadAt(window, offset-before) // The record may end the file.
	start := bytes.LastIndexByte(window[:before], '\n') + 1
	line, _, _ := bytes.Cut(window[min(start, n):n], []byte("\n"))
	found, _ := record.Parse(line)
	at, _ := found.Time()
	return at
}

// PinRun pins a run's files, oldest first. The caller releases them.
func (d *Dir) PinRun(live string) (pins []Pin, err error) {
	run, err := d.Run(live)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, segment := range d.Order(run.Rotated) {
		files = append(files, segment.Best())
	}
	for _, file := range appendPresent(files, run.Live) {
		pin, err := d.Pin(file)
		if errors.Is(err, fs.ErrNotExist) {
			err = ErrChanged // Its lines may have moved to a file that the listing lacks.
		}
		if err != nil {
			Release(pins)
			return nil, err
		}
		pins = append(pins, pin)
	}
	return pins, nil
}

// Release lets all the files go.
func Release(pins []Pin) {
	for _, pin := range pins {
		pin.Release()
	}
}

// Open returns a piece's records, unpacked. A plain file is read to its present end.
func (p Piece) Open() (io.ReadCloser, error) {
	file, err := p.Pin.open()
	if err != nil {
		return nil, err
	}
	type readCloser struct {
		io.Reader
		io.Closer
	}
	if !IsGzip(p.Pin.File.Name) {
		return readCloser{io.NewSectionReader(file, 0, math.MaxInt64), file}, nil
	}
	unpacked, err := gzip.NewReader(io.NewSectionReader(file, p.From, p.To-p.From))
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return readCloser{unpacked, file}, nil
}

// OpenAt is Open from an offset into the records. Opening or reading fails with ErrDamaged where they do not unpack.
func (p Piece) OpenAt(offset int64) (io.ReadCloser, error) {
	file, err := p.Pin.open()
	if err != nil {
		return nil, err
	}
	content := struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, math.MaxInt64-offset), file}
	if !IsGzip(p.Pin.File.Name) {
		return content, nil
	}
	unpacked, err := gzip.NewReader(io.NewSectionReader(file, p.From, p.To-p.From))
	if err == nil {
		_, err = io.CopyN(io.Discard, unpacked, offset)
	}
	if err != nil {
		return nil, errors.Join(ErrDamaged, file.Close())
	}
	content.Reader = unpacking{unpacked}
	return content, nil
}

type unpacking struct{ from io.Reader }

func (u unpacking) Read(p []byte) (int, error) {
	n, err := u.from.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = ErrDamaged
	}
	return n, err
}

// PlainSize returns a piece's size before it was compressed. gzip keeps that modulo 4 GiB.
func (p Piece) PlainSize() (int64, error) {
	if !IsGzip(p.Pin.File.Name) {
		return p.To - p.From, nil
	}
	file, err := p.Pin.open()
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var trailer [4]byte
	_, err = file.ReadAt(trailer[:], p.To-int64(len(trailer)))
	return int64(binary.LittleEndian.Uint32(trailer[:])), err
}
