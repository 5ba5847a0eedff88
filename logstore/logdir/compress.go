package logdir

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// ErrConflict means that something else has the compressed file's name.
var ErrConflict = errors.New("a different file has the compressed file's name, so both stay")

// compressor is kept between files: its tables are most of the agent's heap.
type compressor struct {
	gzip   *gzip.Writer
	output *bufio.Writer
	input  []byte
}

var compressors [gzip.BestCompression + 1]sync.Pool

// Compress replaces a rotated file that nobody writes with its gzip file, and returns both. The source goes
// only after the new file and its name are synced. If that file is there already, it is checked instead.
//
// room is what the directory may grow by. If the new file is larger, the source goes as soon as that has its
// name, and one sync covers both changes. A journalling filesystem keeps their order.
// deflated are parts of the file, in order, that need not be compressed again.
func (d *Dir) Compress(ctx context.Context, name string, level int, room int64, deflated ...Deflated) (plain, packed File, err error) {
	source, err := d.Open(name)
	if err != nil {
		return plain, packed, err
	}
	defer source.Close()
	if plain, err = Describe(source); err != nil {
		return plain, packed, err
	}

	if _, err = d.Stat(name + gzipSuffix); errors.Is(err, fs.ErrNotExist) {
		err = d.compressTo(ctx, source, plain, level, room, deflated)
	} else {
		err = d.adopt(name+gzipSuffix, source)
	}
	if err != nil {
		return plain, packed, err
	}
	if err := d.change("sync directory", "", d.file.Sync); err != nil {
		return plain, packed, err
	}
	if packed, err = d.Stat(name + gzipSuffix); err != nil {
		return plain, packed, err
	}
	if err := d.unchanged(plain); err != nil {
		return plain, packed, IgnoreGone(err) // The kubelet also removes a file that has a compressed form.
	}
	return plain, packed, IgnoreGone(d.Remove(name))
}

func (d *Dir) compressTo(ctx context.Context, source *os.File, plain File, level int, room int64, deflated []Deflated) error {
	name := plain.Name + gzipSuffix
	file, err := d.writeNameless(name, source, func(to io.Writer) error {
		if len(deflated) > 0 {
			return splice(ctx, to, source, plain.Size, level, deflated)
		}
		return deflate(ctx, to, source, level)
	})
	if err != nil {
		return err
	}
	defer file.Close() // Sync has reported any error by then.
	packed, err := Describe(file)
	if err != nil {
		return err
	}
	if err := d.unchanged(plain); err != nil {
		return err
	}
	if err := d.name(file, name); err != nil || packed.Size <= room {
		return err
	}
	return IgnoreGone(d.Remove(plain.Name))
}

func (d *Dir) unchanged(before File) error {
	now, err := d.Stat(before.Name)
	if err == nil && (now.Inode != before.Inode || now.Size != before.Size) {
		return ErrStillWritten
	}
	return err
}

func deflate(ctx context.Context, to io.Writer, from io.Reader, level int) error {
	c, _ := compressors[level].Get().(*compressor)
	if c == nil {
		writer, err := gzip.NewWriterLevel(nil, level)
		if err != nil {
			return err
		}
		c = &compressor{gzip: writer, output: bufio.NewWriterSize(nil, 128<<10), input: make([]byte, 128<<10)}
	}
	defer compressors[level].Put(c)
	c.output.Reset(to)
	c.gzip.Reset(c.output)
	if _, err := io.CopyBuffer(c.gzip, interruptible{ctx.Err, from}, c.input); err != nil {
		return err
	}
	if err := c.gzip.Close(); err != nil {
		return err
	}
	return c.output.Flush()
}

type interruptible struct {
	stopped func() error
	reader  io.Reader
}

func (i interruptible) Read(p []byte) (int, error) {
	if err := i.stopped(); err != nil {
		return 0, err
	}
	// With one thread the agent's timers would wait 10 ms at a time. With more, yielding only costs this loop its warm cache.
	if runtime.GOMAXPROCS(0) == 1 {
		runtime.Gosched()
	}
	return i.reader.Read(p)
}

// adopt accepts a compressed file that a crash or the kubelet left, if it holds exactly the source.
func (d *Dir) adopt(name string, source io.Reader) error {
	conflict := &fs.PathError{Op: "compress to", Path: d.Path(name), Err: ErrConflict}
	existing, err := d.Open(name)
	if errors.Is(err, ErrNotRegular) {
		return conflict
	} else if err != nil {
		return err
	}
	defer existing.Close()
	unpacked, err := gzip.NewReader(existing)
	if err != nil {
		return conflict
	}
	want, got := sha256.New(), sha256.New()
	if _, err := io.Copy(want, source); err != nil {
		return err
	}
	if _, err := io.Copy(got, unpacked); err != nil || string(got.Sum(nil)) != string(want.Sum(nil)) {
		return conflict
	}
	return d.change("sync", name, existing.Sync)
}
