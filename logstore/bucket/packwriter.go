package bucket

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/logstore/record"
)

// gzipHead starts a member with no name and no time.
const gzipHead = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"

// ErrFull means that the chunk has to go into another pack.
var ErrFull = errors.New("the pack is full")

// Chunk is the content of one member. Its fields but Records and Filter mean what a Member's do.
type Chunk struct {
	Records      []byte
	Place, After Place
	Gap          bool
	// Filter is the word filter of the records, or nil.
	Filter []byte
}

// Writer writes one pack. After an error other than ErrFull, the pack is of no use.
type Writer struct {
	lines   counter
	filters counter
	// filtersAgain reads what was written to filters.
	filtersAgain io.Reader

	footer  Footer
	pods    map[cri.Pod]int
	runs    map[logdir.RunID]int
	members int
	// last is the run of the last member. inLine is true if that ended with a torn record.
	last   logdir.RunID
	inLine bool
}

type counter struct {
	to   io.Writer
	size int64
}

func (c *counter) Write(p []byte) (int, error) {
	n, err := c.to.Write(p)
	c.size += int64(n)
	return n, err
}

// NewWriter returns a Writer of a pack to lines. The word filters wait in filters until Finish reads them back.
func NewWriter(lines io.Writer, filters io.ReadWriter) *Writer {
	return &Writer{lines: counter{to: lines}, filters: counter{to: filters}, filtersAgain: filters, pods: map[cri.Pod]int{}, runs: map[logdir.RunID]int{}}
}

// Size returns the bytes written so far.
func (w *Writer) Size() int64 { return w.lines.size + w.filters.size }

// IsFull reports whether the pack can take nothing more.
func (w *Writer) IsFull() bool {
	return w.members >= maxMembers || len(w.runs) >= maxRuns || w.Size() > MaxPack-2*maxFooter
}

// Mention enters a run, so that its pod's record is in the pack.
func (w *Writer) Mention(id logdir.RunID) { w.run(id) }

// End notes that the run has no line after those that were added.
func (w *Writer) End(id logdir.RunID) { w.run(id).Ended = true }

func (w *Writer) run(id logdir.RunID) *Run {
	pod := id.Container.Pod
	if _, known := w.pods[pod]; !known {
		w.pods[pod] = len(w.footer.Pods)
		w.footer.Pods = append(w.footer.Pods, podinfo.Pod{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID})
	}
	if _, known := w.runs[id]; !known {
		w.runs[id] = len(w.footer.Runs)
		w.footer.Runs = append(w.footer.Runs, Run{Pod: w.pods[pod], Container: id.Container.Name, Attempt: id.Attempt})
	}
	return &w.footer.Runs[w.runs[id]]
}

// Add writes a member at one of gzip's levels, and returns it.
func (w *Writer) Add(id logdir.RunID, chunk Chunk, level int) (Member, error) {
	if w.IsFull() {
		return Member{}, ErrFull
	}
	if len(chunk.Records) == 0 || len(chunk.Records) > MaxLength {
		return Member{}, fmt.Errorf("a member cannot have %d bytes", len(chunk.Records))
	}
	if id != w.last {
		heading := fmt.Sprintf("==> %s <==\n", id.Container)
		if w.inLine {
			heading = "\n" + heading
		}
		if err := writeMember(&w.lines, []byte(heading), level); err != nil {
			return Member{}, err
		}
		w.last = id
	}

	w.inLine = !bytes.HasSuffix(chunk.Records, []byte("\n"))
	m := Member{Span: Span{Offset: w.lines.size}, Place: chunk.Place, Length: int64(len(chunk.Records)), After: chunk.After, Gap: chunk.Gap}
	m.First, m.Last = timesOf(chunk)
	if err := writeMember(&w.lines, chunk.Records, level); err != nil {
		return Member{}, err
	}
	m.Size = w.lines.size - m.Offset
	if len(chunk.Filter) > 0 && len(chunk.Filter) <= MaxFilter {
		wrapped := appendWrapped(nil, chunk.Filter)
		m.Filter = Span{Offset: w.filters.size, Size: int64(len(wrapped))}
		if _, err := w.filters.Write(wrapped); err != nil {
			return Member{}, err
		}
	}
	run := w.run(id)
	run.Members = append(run.Members, m)
	w.members++
	return m, nil
}

// timesOf returns the least and the greatest time of a chunk's records. The clock may have stepped back between two.
func timesOf(chunk Chunk) (first, last time.Time) {
	note := func(line []byte) {
		at, ok := record.Start(line)
		if ok && (first.IsZero() || at.Before(first)) {
			first = at.UTC()
		}
		if ok && at.After(last) {
			last = at.UTC()
		}
	}
	// Parsing every time would be costly. Lines of one second are ordered by their text, if their stamps are equally long.
	const second = len("2006-01-02T15:04:05")
	var least, greatest []byte
	for line := range bytes.Lines(chunk.Records) {
		length := bytes.IndexByte(line, ' ')
		isAlike := length > second && length < len(least) && least[length] == ' ' && bytes.Equal(line[:second], least[:second])
		switch {
		case !isAlike:
			note(least)
			note(greatest)
			least, greatest = line, line
		case bytes.Compare(line[:length], greatest[:length]) > 0:
			greatest = line
		case bytes.Compare(line[:length], least[:length]) < 0:
			least = line
		}
	}
	note(least)
	note(greatest)
	if first.IsZero() {
		first = time.Unix(0, chunk.Place.File).UTC()
		return first, first
	}
	return first, last
}

// compressor has a buffer since flate writes about 240 bytes at a time.
type compressor struct {
	*flate.Writer
	output *bufio.Writer
}

// compressors are kept between members: their tables are large.
var compressors [gzip.BestCompression + 1]sync.Pool

// lastBlock is an empty block that ends a deflate stream.
const lastBlock = "\x03\x00"

// writeMember ends the content's blocks on a byte, and apart from the last block, so that they can be part of another stream.
func writeMember(to io.Writer, content []byte, level int) (err error) {
	c, _ := compressors[level].Get().(*compressor)
	if c == nil {
		c = &compressor{output: bufio.NewWriterSize(nil, 256<<10)}
		if c.Writer, err = flate.NewWriter(nil, level); err != nil {
			return err
		}
	}
	defer compressors[level].Put(c)
	c.output.Reset(to)
	c.Reset(c.output)
	_, _ = c.output.WriteString(gzipHead) // The last Flush reports the buffer's errors.
	if _, err := c.Write(content); err != nil {
		return err
	}
	if err := c.Flush(); err != nil {
		return err
	}
	end := binary.LittleEndian.AppendUint32([]byte(lastBlock), crc32.ChecksumIEEE(content))
	_, _ = c.output.Write(binary.LittleEndian.AppendUint32(end, uint32(len(content))))
	return c.output.Flush()
}

// Blocks returns where the deflate blocks of a member that Add wrote lie. None of them is marked as the last.
func (m Member) Blocks() Span {
	const checksumAndSize = 8
	return Span{Offset: m.Offset + int64(len(gzipHead)), Size: m.Size - int64(len(gzipHead)+len(lastBlock)+checksumAndSize)}
}

// Finish writes the filters, the footer and the trailer, and returns the pack's size. describe may return a blank record.
func (w *Writer) Finish(node string, sealed time.Time, describe func(cri.Pod) podinfo.Pod) (int64, error) {
	for _, run := range w.footer.Runs {
		for i := range run.Members {
			if filter := &run.Members[i].Filter; filter.Size > 0 {
				filter.Offset += w.lines.size
			}
		}
	}
	if _, err := io.CopyN(&w.lines, w.filtersAgain, w.filters.size); err != nil {
		return 0, err
	}
	w.filters.size = 0
	w.footer.Version, w.footer.Node, w.footer.Sealed = Version, node, sealed.UTC()
	w.describePods(describe)
	encoded, err := json.Marshal(w.footer)
	if err != nil {
		return 0, err
	}
	var packed bytes.Buffer
	if err := writeMember(&packed, encoded, gzip.BestSpeed); err != nil {
		return 0, err
	}
	trailer := binary.BigEndian.AppendUint16([]byte(magic), Version)
	trailer = binary.BigEndian.AppendUint64(trailer, uint64(w.lines.size))
	_, err = w.lines.Write(appendWrapped(appendWrapped(nil, packed.Bytes()), trailer))
	return w.lines.size, err
}

// describePods gives the records half of what a reader accepts. A pod whose record does not fit keeps only its names.
func (w *Writer) describePods(describe func(cri.Pod) podinfo.Pod) {
	size, values := 0, 0
	for i, named := range w.footer.Pods {
		pod := describe(cri.Pod(named.Key()))
		pod.Namespace, pod.Name, pod.UID = named.Namespace, named.Name, named.UID
		encoded, err := json.Marshal(pod)
		if commas := bytes.Count(encoded, []byte(",")); err == nil && size+len(encoded) <= maxFooter/2 && values+commas <= maxValues/2 {
			w.footer.Pods[i] = pod
			size, values = size+len(encoded), values+commas
		}
	}
}
