package logdir

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/sweepd/sweepd/logstore/record"
)

// Order returns rotated files oldest first. sweepd's names of one version give their order whatever the clock did.
// The kubelet's are in a zone unknown here, and after a rollback the two versions alternate. There, first records decide.
func (d *Dir) Order(rotated []Segment) []Segment { return OrderBy(rotated, d.Start) }

// OrderBy is Order for a caller that remembers the times of first records.
func OrderBy(rotated []Segment, start func(File) time.Time) []Segment {
	if !slices.ContainsFunc(rotated, func(s Segment) bool { return s.Foreign || s.isVersion1() }) {
		return rotated
	}
	var foreign, version1, version2, last []Segment
	for _, segment := range rotated {
		switch {
		case segment.Foreign:
			foreign = append(foreign, segment)
		case strings.HasSuffix(segment.Stem, lastStamp):
			last = append(last, segment)
		case segment.isVersion1():
			version1 = append(version1, segment)
		default:
			version2 = append(version2, segment)
		}
	}
	starts := map[string]time.Time{}
	compare := func(a, b Segment) int {
		for _, segment := range []Segment{a, b} {
			if _, known := starts[segment.Stem]; !known {
				starts[segment.Stem] = start(segment.Best())
			}
		}
		return starts[a.Stem].Compare(starts[b.Stem])
	}
	slices.SortStableFunc(foreign, compare)
	return merge(append(merge(version1, version2, compare), last...), foreign, compare)
}

func (s Segment) isVersion1() bool { return strings.Contains(path.Ext(s.Stem), "_") }

// merge keeps the order within each list. Of two equal files, that of a comes first.
func merge(a, b []Segment, compare func(a, b Segment) int) []Segment {
	merged := make([]Segment, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if compare(b[0], a[0]) < 0 {
			merged, b = append(merged, b[0]), b[1:]
		} else {
			merged, a = append(merged, a[0]), a[1:]
		}
	}
	return append(append(merged, a...), b...)
}

// IsGzip reports whether a log file's name says that it is compressed.
func IsGzip(name string) bool { return strings.HasSuffix(name, gzipSuffix) }

// OpenLog opens a log file under the name that it has now, if it was published or compressed since it was listed.
func (d *Dir) OpenLog(name string) (*os.File, error) {
	file, err := d.Open(name)
	parsed, rotated := parseRotated(name)
	switch {
	case !rotated || parsed.gzip || !errors.Is(err, fs.ErrNotExist):
		return file, err
	case parsed.staged:
		return d.OpenLog(Published(name))
	}
	return d.Open(name + gzipSuffix)
}

// Start returns the time of a file's first record, or failing that, when it was last written.
func (d *Dir) Start(file File) time.Time {
	opened, err := d.OpenLog(file.Name)
	if err != nil {
		return file.Modified
	}
	defer opened.Close()
	return cmp.Or(StartOf(opened), file.Modified)
}

// StartOf returns the time of an open file's first record, or zero.
func StartOf(file *os.File) time.Time {
	source := io.NewSectionReader(file, 0, math.MaxInt64)
	if IsGzip(file.Name()) {
		return startOfGzip(source)
	}
	return StartOfPlain(source)
}

func startOfGzip(source io.Reader) time.Time {
	unpacked, err := gzip.NewReader(source)
	if err != nil {
		return time.Time{}
	}
	return StartOfPlain(unpacked)
}

// StartOfPlain returns the time of the first record, or zero.
func StartOfPlain(source io.Reader) time.Time {
	head := make([]byte, 64)
	n, _ := io.ReadFull(source, head) // A short file is fine.
	line, _, _ := bytes.Cut(head[:n], []byte("\n"))
	first, _ := record.Parse(line)
	at, _ := first.Time()
	return at
}
