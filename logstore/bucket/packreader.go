package bucket

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strings"
	"unicode"

	"github.com/klauspost/compress/gzip"
)

// usualFooter is enough for the footer of a node with a hundred pods.
const usualFooter = 64 << 10

// Footer reads a pack's footer in one request, or two if it is large.
func (c *Client) Footer(ctx context.Context, key string) (*Footer, error) {
	tail, size, err := c.Tail(ctx, key, usualFooter)
	if err != nil {
		return nil, err
	}
	footer, err := ReadFooter(objectEnd{ctx: ctx, client: c, key: key, tail: tail, tailOffset: size - int64(len(tail))}, size)
	if errors.Is(err, ErrDamaged) {
		return nil, c.failure("read", key, err)
	}
	return footer, err
}

// objectEnd reads an object whose last bytes are at hand.
type objectEnd struct {
	ctx        context.Context
	client     *Client
	key        string
	tail       []byte
	tailOffset int64
}

func (o objectEnd) ReadAt(p []byte, offset int64) (int, error) {
	if offset >= o.tailOffset {
		return bytes.NewReader(o.tail).ReadAt(p, offset-o.tailOffset)
	}
	body, err := o.client.Get(o.ctx, o.key, offset, int64(len(p)))
	if err != nil {
		return 0, err
	}
	defer body.Close()
	n, err := io.ReadFull(body, p)
	return n, o.client.failure("get", o.key, err)
}

// ReadFooter reads and checks the footer of a pack of that size. Whatever the bytes are, it needs bounded time and memory.
func ReadFooter(pack io.ReaderAt, size int64) (*Footer, error) {
	if size < trailerSize || size > MaxPack {
		return nil, damaged("it has %d bytes", size)
	}
	end := size - trailerSize
	trailer, err := readWrapped(pack, end, size)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return nil, err
	}
	fields, isPack := bytes.CutPrefix(trailer, []byte(magic))
	if !isPack || len(fields) != 2+8 {
		return nil, damaged("it does not end as one")
	}
	if version := binary.BigEndian.Uint16(fields); version != Version {
		return nil, damaged("it has version %d of the format", version)
	}
	start := int64(binary.BigEndian.Uint64(fields[2:]))
	if start < 0 || start >= end || end-start > maxFooter {
		return nil, damaged("its footer is out of bounds")
	}

	packed, err := readWrapped(pack, start, end)
	if err != nil {
		return nil, err
	}
	encoded, err := unpack(packed, maxFooter)
	if err != nil {
		return nil, err
	}
	if bytes.Count(encoded, []byte(",")) > maxValues {
		return nil, damaged("its footer has too many entries")
	}
	var footer Footer
	if json.Unmarshal(encoded, &footer) != nil {
		return nil, damaged("its footer is malformed")
	}
	if err := footer.check(start); err != nil {
		return nil, err
	}
	return &footer, nil
}

func readWrapped(pack io.ReaderAt, from, to int64) ([]byte, error) {
	wrapped := make([]byte, to-from)
	if n, err := pack.ReadAt(wrapped, from); n < len(wrapped) {
		return nil, err
	}
	return Unwrap(wrapped)
}

// unpack returns the content of one gzip member, which states its size at its end.
func unpack(packed []byte, limit int64) ([]byte, error) {
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, damaged("a member has no gzip header")
	}
	unpacked.Multistream(false)
	size := int64(binary.LittleEndian.Uint32(packed[len(packed)-4:]))
	if size > limit {
		return nil, damaged("a member is too large")
	}
	// Asking for a byte more makes the reader reach the end and compare the checksum.
	content := make([]byte, size+1)
	n := 0
	for err == nil && n < len(content) {
		var more int
		more, err = unpacked.Read(content[n:])
		n += more
	}
	if int64(n) != size || !errors.Is(err, io.EOF) {
		return nil, damaged("a member does not unpack")
	}
	return content[:n], nil
}

// Records unpacks a member, given the bytes of its Span.
func (m Member) Records(packed []byte) ([]byte, error) {
	records, err := unpack(packed, min(m.Length, MaxLength))
	if err == nil && int64(len(records)) != m.Length {
		return nil, damaged("a member is shorter than its footer says")
	}
	return records, err
}

// check fails unless all that the footer points to lies before end.
func (f *Footer) check(end int64) error {
	if f.Version != Version || !isName(f.Node) {
		return damaged("its footer has no version or no node")
	}
	for _, pod := range f.Pods {
		if !isName(pod.Namespace) || !isName(pod.Name) || !isName(pod.UID) {
			return damaged("a pod has no proper name")
		}
	}
	var members int
	var size int64
	for _, run := range f.Runs {
		if run.Pod < 0 || run.Pod >= len(f.Pods) || run.Attempt < 0 || !isName(run.Container) {
			return damaged("a run has no proper name")
		}
		for _, m := range run.Members {
			if !m.isWithin(end) {
				return damaged("a member is out of bounds")
			}
			members, size = members+1, size+m.Size+m.Filter.Size
		}
	}
	if members > maxMembers || size > end {
		return damaged("it lists more members than it can have")
	}
	return nil
}

func (m Member) isWithin(end int64) bool {
	within := func(s Span, limit int64) bool {
		return s.Offset >= 0 && s.Size >= 0 && s.Size <= limit && s.Offset <= end-s.Size
	}
	goodPlace := m.Place.Offset >= 0 && m.Place.Offset < math.MaxInt64-MaxLength && m.Length > 0 && m.Length <= MaxLength
	return goodPlace && m.Size > 0 && within(m.Span, maxPacked) && within(m.Filter, MaxFilter+MaxFilter/64) && !m.Last.Before(m.First)
}

// isName accepts what can be part of a log directory's name, and is safe to print.
func isName(name string) bool {
	const longest = 255
	return name != "" && len(name) <= longest && !strings.ContainsFunc(name, func(r rune) bool { return r == '/' || !unicode.IsPrint(r) })
}
