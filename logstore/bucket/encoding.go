package bucket

import (
	"encoding/binary"
	"time"
)

// A catalog's fields are varints. A text has its length before it, and a time is its seconds and nanoseconds.

func appendInts(to []byte, values ...int64) []byte {
	for _, value := range values {
		to = binary.AppendVarint(to, value)
	}
	return to
}

func appendText[T string | []byte](to []byte, text T) []byte {
	return append(appendInts(to, int64(len(text))), text...)
}

func appendTimes(to []byte, times ...time.Time) []byte {
	for _, at := range times {
		to = appendInts(to, at.Unix(), int64(at.Nanosecond()))
	}
	return to
}

func appendFlag(to []byte, flag bool) []byte {
	if flag {
		return appendInts(to, 1)
	}
	return appendInts(to, 0)
}

// fields reads them back. After a bad one, all are zero.
type fields struct {
	rest []byte
	bad  bool
}

func (f *fields) require(ok bool) {
	if !ok {
		f.rest, f.bad = nil, true
	}
}

func (f *fields) int() int64 {
	value, size := binary.Varint(f.rest)
	if f.require(size > 0); f.bad {
		return 0
	}
	f.rest = f.rest[size:]
	return value
}

// count reads a number from 0 to most.
func (f *fields) count(most int) int {
	value := f.int()
	if f.require(value >= 0 && value <= int64(most)); f.bad {
		return 0
	}
	return int(value)
}

func (f *fields) flag() bool { return f.int() != 0 }

func (f *fields) bytes() []byte {
	size := f.count(len(f.rest))
	if f.require(size <= len(f.rest)); f.bad {
		return nil
	}
	text := f.rest[:size:size]
	f.rest = f.rest[size:]
	return text
}

func (f *fields) text() string { return string(f.bytes()) }

func (f *fields) time() time.Time {
	// A day beyond the years that JSON can spell, since a footer's time may have a zone.
	const earliest, latest = -62167305600, 253402387200
	seconds, nanoseconds := f.int(), f.count(int(time.Second)-1)
	if f.require(seconds >= earliest && seconds <= latest); f.bad {
		return time.Time{}
	}
	return time.Unix(seconds, int64(nanoseconds)).UTC()
}

func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// laterEnd is later for times whose zero means never.
func laterEnd(a, b time.Time) time.Time {
	if a.IsZero() || b.IsZero() {
		return time.Time{}
	}
	return later(a, b)
}
