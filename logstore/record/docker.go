package record

import (
	"bytes"
	"encoding/json"
)

// DockerStart is how each line of Docker's json-file format starts. JSON escapes it within a line's text.
const DockerStart = `{"log":`

// ParseDocker reads a line of Docker's json-file format, which `kubectl logs` reads too.
func ParseDocker(line []byte) (Record, error) {
	var entry struct {
		Log          *string
		Stream, Time string
	}
	if json.Unmarshal(line, &entry) != nil || entry.Log == nil || entry.Time == "" {
		return Record{}, errMalformed
	}
	text, ends := bytes.CutSuffix([]byte(*entry.Log), []byte("\n"))
	record := Record{Stamp: []byte(entry.Time), Partial: !ends, Text: text}
	if entry.Stream == "stderr" {
		record.Stream = Stderr
	}
	return record, nil
}
