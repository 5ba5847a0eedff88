// Package record reads the CRI log format, and the fields and the level of a line. Each line of a log file is a record:
//
//	2026-01-02T15:04:05.999999999Z stdout F the text
//
// The tag F ends a line of the container's output, and P says that the next
// record of the same stream continues it.
package record

import (
	"bytes"
	"errors"
	"time"
)

// Stream is where the container wrote.
type Stream uint8

// The streams. They can index an array of length Streams.
const (
	Stdout Stream = iota
	Stderr
	Streams
)

// errMalformed means that a line is not a CRI record.
var errMalformed = errors.New("not a CRI log record")

// Record points into the line that it was parsed from.
type Record struct {
	// Stamp is the time as written. Parsing it would cost more than all the rest, and most readers need not.
	Stamp   []byte
	Stream  Stream
	Partial bool
	Text    []byte
}

// Parse splits a line, given without its newline.
func Parse(line []byte) (Record, error) {
	var record Record
	const shortestStamp, streamLength = len("2006-01-02T15:04:05Z"), len("stdout ")
	end := bytes.IndexByte(line, ' ')
	if end < shortestStamp || line[4] != '-' || line[10] != 'T' || len(line) <= end+1+streamLength {
		return Record{}, errMalformed
	}
	record.Stamp, line = line[:end], line[end+1:]
	switch string(line[:streamLength]) {
	case "stdout ":
	case "stderr ":
		record.Stream = Stderr
	default:
		return Record{}, errMalformed
	}
	line = line[streamLength:]
	// More tags may follow the first, each after a colon.
	if line[0] != 'F' && line[0] != 'P' || len(line) > 1 && line[1] != ' ' && line[1] != ':' {
		return Record{}, errMalformed
	}
	record.Partial = line[0] == 'P'
	for i, c := range line {
		if c == ' ' {
			record.Text = line[i+1:]
			break
		}
	}
	return record, nil
}

// Time returns when the runtime wrote the record.
func (r Record) Time() (time.Time, error) {
	var at time.Time
	if at.UnmarshalText(r.Stamp) != nil {
		return time.Time{}, errMalformed
	}
	return at, nil
}
