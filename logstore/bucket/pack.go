package bucket

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

// A pack is a series of gzip members:
//
//	lines     members of whole CRI records, each of one run. A member of one line, ==> NS/POD/CONTAINER <==, comes before each run's
//	filters   each member's word filter, wrapped
//	footer    the Footer as gzipped JSON, wrapped
//	trailer   "sweepd", the version in two bytes and the footer's offset in eight, wrapped
//
// Wrapped bytes lie in the extra fields of members that have no content, so zcat prints only the lines.
const (
	// Version is that of the format. Fields may be added within one.
	Version = 1

	// MemberLength is about how many bytes of records a writer should put in a member, and MaxLength the most that it may.
	MemberLength = 1 << 20
	MaxLength    = 4 << 20
	// MaxFilter is the size of the largest word filter.
	MaxFilter = 1 << 20
	// MaxPack is the size of the largest pack.
	MaxPack = 1 << 30

	maxMembers = 4096
	maxRuns    = 2048
	// maxFooter bounds the footer before and after compression.
	maxFooter = 8 << 20
	// maxValues bounds the footer's commas, since a few bytes of JSON can decode to a large struct.
	maxValues = 250_000
	// maxPacked allows for records that do not compress.
	maxPacked = MaxLength + MaxLength/64

	magic       = "sweepd"
	trailerSize = int64(wrapperSize + len(magic) + 2 + 8)
)

// ErrDamaged means that an object is not a pack that this release can read.
var ErrDamaged = errors.New("not a readable pack")

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// Footer describes a pack. It is a stored format: add fields, and change none.
type Footer struct {
	Version int    `json:"version"`
	Node    string `json:"node"`
	// Sealed is when the agent last looked for lines to add.
	Sealed time.Time `json:"sealed"`
	// Pods has a record for each pod of Runs, with its names and UID at least.
	Pods []podinfo.Pod `json:"pods"`
	Runs []Run         `json:"runs"`
}

// Run is what a pack has of one run of a container. Without members it only brings news of the run or its pod.
type Run struct {
	// Pod is an index of Footer.Pods.
	Pod       int    `json:"pod"`
	Container string `json:"container"`
	Attempt   int    `json:"attempt"`
	// Ended is true if the run's last line is in this pack or an earlier one.
	Ended   bool     `json:"ended,omitempty"`
	Members []Member `json:"members,omitempty"`
}

// ID returns the name of one of the footer's runs.
func (f *Footer) ID(run Run) logdir.RunID {
	return logdir.RunID{Container: logdir.Container{Pod: cri.Pod(f.Pods[run.Pod].Key()), Name: run.Container}, Attempt: run.Attempt}
}

// Span is a range of a pack's bytes.
type Span struct {
	Offset int64 `json:"offset"`
	Size   int64 `json:"size"`
}

// Member is one gzip member of records, all from one rotation.
type Member struct {
	Span
	// Place is that of its first byte, and Length its size before compression.
	Place  Place `json:"place"`
	Length int64 `json:"length"`
	// After is the end of the run's member before it, or zero. Gap is true if lines between the two were dropped unsent.
	After Place `json:"after,omitzero"`
	Gap   bool  `json:"gap,omitempty"`
	// First and Last bound the times of its records.
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// Filter is where its wrapped word filter lies. It is zero if it has none.
	Filter Span `json:"filter,omitzero"`
}

// End returns the place after its last byte.
func (m Member) End() Place { return Place{File: m.Place.File, Offset: m.Place.Offset + m.Length} }

const (
	// wrapperHead is a gzip header that announces an extra field, and wrapperTail an empty block with its checksum and size.
	wrapperHead = "\x1f\x8b\x08\x04\x00\x00\x00\x00\x00\xff"
	wrapperTail = "\x03\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	// subfield names sweepd's part of the extra field. A length comes before it, and another after.
	subfield    = "SW"
	beforeData  = len(wrapperHead) + 2 + len(subfield) + 2
	wrapperSize = beforeData + len(wrapperTail)
	// maxWrapped is what one extra field can take.
	maxWrapped = 1<<16 - 1 - len(subfield) - 2
)

func appendHead(to []byte, size int) []byte {
	to = binary.LittleEndian.AppendUint16(append(to, wrapperHead...), uint16(size+len(subfield)+2))
	return binary.LittleEndian.AppendUint16(append(to, subfield...), uint16(size))
}

// appendWrapped hides data from zcat.
func appendWrapped(to, data []byte) []byte {
	for len(data) > 0 {
		size := min(len(data), maxWrapped)
		to = append(appendHead(to, size), data[:size]...)
		to = append(to, wrapperTail...)
		data = data[size:]
	}
	return to
}

// Unwrap returns the data in a wrapped range, such as a word filter.
func Unwrap(wrapped []byte) ([]byte, error) {
	data := make([]byte, 0, len(wrapped))
	for len(wrapped) > 0 {
		if len(wrapped) < wrapperSize {
			return nil, damaged("its index is cut short")
		}
		size := int(binary.LittleEndian.Uint16(wrapped[beforeData-2:]))
		end := beforeData + size
		if len(wrapped) < end || !bytes.HasPrefix(wrapped, appendHead(nil, size)) || !bytes.HasPrefix(wrapped[end:], []byte(wrapperTail)) {
			return nil, damaged("its index is malformed")
		}
		data, wrapped = append(data, wrapped[beforeData:end]...), wrapped[end+len(wrapperTail):]
	}
	return data, nil
}
