package record

import (
	"bytes"
	"time"
)

// MaxHeader is enough bytes to hold a record's time, stream and first tag.
const MaxHeader = 48

// Start returns the time of the record that text starts with, if it starts with one.
func Start(text []byte) (time.Time, bool) {
	header, _, _ := bytes.Cut(text[:min(len(text), MaxHeader)], []byte("\n"))
	record, err := Parse(header)
	if err != nil {
		return time.Time{}, false
	}
	at, err := record.Time()
	return at, err == nil
}

// Find returns the place and time of the first record header that starts after line[from]. The place is -1 if none does.
func Find(line []byte, from int) (int, time.Time) {
	// It runs on every line, so it looks for the T of the time, which is rare in text.
	const dateLength = len("2006-01-02")
	for at := from + dateLength + 1; at < len(line); at++ {
		next := bytes.IndexByte(line[at:], 'T')
		if next < 0 {
			break
		}
		at += next
		if line[at-3] != '-' {
			continue
		}
		if stamp, ok := Start(line[at-dateLength:]); ok {
			return at - dateLength, stamp
		}
	}
	return -1, time.Time{}
}
