package searches

import (
	"strings"

	"github.com/sweepd/sweepd/logapi/merge"
	"github.com/sweepd/sweepd/logstore/record"
)

// Marked is a merge.Output that writes as Grep does.
type Marked struct {
	strings.Builder
	Notes    []string
	inPieces bool
}

// Flush implements merge.Output.
func (*Marked) Flush() error { return nil }

// Note implements merge.Output.
func (m *Marked) Note(message string) { m.Notes = append(m.Notes, message) }

// Container implements merge.Output.
func (m *Marked) Container(merge.Origin) func(record.Line) {
	return func(line record.Line) {
		if line.Skipped && m.Len() > 0 {
			m.WriteString("--\n")
		}
		if !m.inPieces {
			m.WriteString(map[bool]string{false: ":", true: "-"}[line.Context])
		}
		m.Write(line.Text)
		if m.inPieces = line.Partial; !line.Partial {
			m.WriteString("\n")
		}
	}
}
