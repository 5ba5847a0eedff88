package logapi

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/record"
)

// Kind starts each frame of an answer, before its length in four bytes and its body. A reader passes over kinds that it does not know.
type Kind byte

// The kinds of frames.
const (
	// KindLine holds a time in eight bytes, flags in one, and the text.
	KindLine Kind = 'L'
	// KindGap holds a message about lines that are missing here.
	KindGap Kind = 'G'
	// KindNote holds a message about lines that a limit dropped earlier, which is no fault of the read.
	KindNote Kind = 'I'
	// KindCaughtUp holds the node's time, as JSON. It comes once in a follow: what comes after it is new.
	KindCaughtUp Kind = 'C'
	// KindProgress holds a time as JSON. A search has passed the lines before it.
	KindProgress Kind = 'T'
	// KindCount holds a filter.Count as JSON.
	KindCount Kind = 'K'
	// KindPod, KindDoctorReport, KindDisk and KindSummary hold a Pod, a DoctorReport, a NodeDisk and a Summary as JSON.
	KindPod          Kind = 'P'
	KindDoctorReport Kind = 'D'
	KindDisk         Kind = 'U'
	KindSummary      Kind = 'S'
	// KindStoredPod holds what the bucket has of a Pod, or a part of that.
	KindStoredPod Kind = 'B'
	// KindStretches holds Stretches as JSON.
	KindStretches Kind = 'X'
	// KindChange holds a node's name.
	KindChange Kind = 'N'
	// KindHeartbeat tells a busy or idle sender from a dead one.
	KindHeartbeat Kind = 'H'
	// KindEnd comes last. Without it, the answer was cut short.
	KindEnd Kind = 'E'
)

const (
	headerSize     = 5
	lineHeaderSize = 9
	// maxPiece makes a line's frame fit the decoder's buffer.
	maxPiece   = 32 << 10
	bufferSize = 64 << 10
	maxFrame   = 1 << 20

	flagStderr  = 1
	flagPartial = 2
	flagContext = 4
	flagSkipped = 8
)

// ErrCutShort means that an answer ended before its last frame.
var ErrCutShort = errors.New("the answer was cut short")

func appendHeader(frames []byte, kind Kind, length int) []byte {
	return binary.BigEndian.AppendUint32(append(frames, byte(kind)), uint32(length))
}

// AppendText appends a frame that holds text, or nothing.
func AppendText(frames []byte, kind Kind, text string) []byte {
	return append(appendHeader(frames, kind, len(text)), text...)
}

// AppendJSON appends a frame that holds a value.
func AppendJSON[T Pod | DoctorReport | NodeDisk | Summary | Stretches | filter.Count | time.Time](frames []byte, kind Kind, value T) []byte {
	body, _ := json.Marshal(value) // Only a year past 9999 fails, and the receiver reports the empty body.
	return append(appendHeader(frames, kind, len(body)), body...)
}

// AppendLine appends a line, in pieces if it is long.
func AppendLine(frames []byte, line record.Line) []byte {
	var nanoseconds int64
	if !line.Time.IsZero() {
		nanoseconds = line.Time.UnixNano()
	}
	for {
		size := pieceSize(line.Text)
		flags := byte(line.Stream) & flagStderr
		if line.Partial || size < len(line.Text) {
			flags |= flagPartial
		}
		if line.Context {
			flags |= flagContext
		}
		if line.Skipped {
			flags, line.Skipped = flags|flagSkipped, false
		}
		frames = appendHeader(frames, KindLine, lineHeaderSize+size)
		frames = binary.BigEndian.AppendUint64(frames, uint64(nanoseconds))
		frames = append(append(frames, flags), line.Text[:size]...)
		if line.Text = line.Text[size:]; len(line.Text) == 0 {
			return frames
		}
	}
}

// pieceSize splits no character.
func pieceSize(text []byte) int {
	if len(text) <= maxPiece {
		return len(text)
	}
	size := maxPiece
	for size > maxPiece-utf8.UTFMax && !utf8.RuneStart(text[size]) {
		size--
	}
	return size
}

// Frame is valid until the next is read.
type Frame struct {
	Kind Kind
	Body []byte
}

// Append appends the frame as it came.
func (f Frame) Append(frames []byte) []byte {
	return append(appendHeader(frames, f.Kind, len(f.Body)), f.Body...)
}

// Line decodes a frame of KindLine.
func (f Frame) Line() record.Line {
	flags := f.Body[lineHeaderSize-1]
	return record.Line{
		Time:    time.Unix(0, int64(binary.BigEndian.Uint64(f.Body))).UTC(),
		Stream:  record.Stream(flags & flagStderr),
		Partial: flags&flagPartial != 0,
		Context: flags&flagContext != 0,
		Skipped: flags&flagSkipped != 0,
		Text:    f.Body[lineHeaderSize:],
	}
}

// Decoder reads frames.
type Decoder struct{ in *bufio.Reader }

// NewDecoder returns a decoder for a stream of lines.
func NewDecoder(in io.Reader) *Decoder { return &Decoder{in: bufio.NewReaderSize(in, bufferSize)} }

// NewSmallDecoder returns a decoder for an answer that is usually a few frames.
func NewSmallDecoder(in io.Reader) *Decoder { return &Decoder{in: bufio.NewReaderSize(in, 512)} }

// Ready reports whether Next would return without waiting.
func (d *Decoder) Ready() bool {
	if d.in.Buffered() < headerSize {
		return false
	}
	header, _ := d.in.Peek(headerSize)
	return int64(d.in.Buffered()-headerSize) >= int64(binary.BigEndian.Uint32(header[1:]))
}

// Next returns io.EOF at the frame of KindEnd.
func (d *Decoder) Next() (Frame, error) {
	header, err := d.take(headerSize)
	if err != nil {
		return Frame{}, err
	}
	kind, length := Kind(header[0]), binary.BigEndian.Uint32(header[1:])
	switch {
	case kind == KindEnd:
		return Frame{}, io.EOF
	case length > maxFrame || kind == KindLine && length < lineHeaderSize:
		return Frame{}, fmt.Errorf("the answer is not in sweepd's format: a frame of kind %q claims %d bytes", kind, length)
	}
	body, err := d.take(int(length))
	return Frame{Kind: kind, Body: body}, err
}

func (d *Decoder) take(size int) (bytes []byte, err error) {
	if size > d.in.Size() {
		bytes = make([]byte, size)
		_, err = io.ReadFull(d.in, bytes)
	} else if bytes, err = d.in.Peek(size); err == nil {
		_, err = d.in.Discard(size)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = ErrCutShort
	}
	return bytes, err
}

// ReadItems hands each item of an answer to take, and returns the answer's summary.
func ReadItems[T Pod | DoctorReport | NodeDisk](in io.Reader, kind Kind, take func(T)) (Summary, error) {
	return readItems(in, []Kind{kind}, func(_ Kind, item T) { take(item) })
}

func readItems[T Pod | DoctorReport | NodeDisk](in io.Reader, kinds []Kind, take func(Kind, T)) (Summary, error) {
	var summary Summary
	for decoder := NewSmallDecoder(in); ; {
		frame, err := decoder.Next()
		switch {
		case errors.Is(err, io.EOF):
			return summary, nil
		case frame.Kind == KindSummary && err == nil:
			var part Summary
			err = json.Unmarshal(frame.Body, &part)
			summary.Add(part)
		case slices.Contains(kinds, frame.Kind) && err == nil:
			var item T
			if err = json.Unmarshal(frame.Body, &item); err == nil {
				take(frame.Kind, item)
			}
		}
		if err != nil {
			return summary, err
		}
	}
}
