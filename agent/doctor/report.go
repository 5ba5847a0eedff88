package doctor

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/sweepd/sweepd/internal/clip"
)

// Severity says how much a finding matters.
type Severity string

// A Fault keeps sweepd from doing what its settings say. With a Warning it works, but less well than it could.
const (
	OK      Severity = "ok"
	Warning Severity = "warning"
	Fault   Severity = "fault"
)

// Finding is one result of a check.
type Finding struct {
	Check    string   `json:"check"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	// Remedy is set unless the finding is OK.
	Remedy string `json:"remedy,omitempty"`
}

func ok(message string) Finding { return Finding{Severity: OK, Message: message} }

func warning(message, remedy string) Finding {
	return Finding{Severity: Warning, Message: message, Remedy: remedy}
}

func fault(message, remedy string) Finding {
	return Finding{Severity: Fault, Message: message, Remedy: remedy}
}

// orOK returns the findings, or one that says that all is well.
func orOK(findings []Finding, message string) []Finding {
	if len(findings) == 0 {
		return []Finding{ok(message)}
	}
	return findings
}

// Report is the output of `sweepd doctor -o json`. Its keys are a promise.
type Report struct {
	Findings []Finding `json:"findings"`
	Faults   int       `json:"faults"`
	Warnings int       `json:"warnings"`
}

func (r *Report) add(check string, findings ...Finding) {
	for _, finding := range findings {
		finding.Check = check
		r.Findings = append(r.Findings, finding)
		switch finding.Severity {
		case Fault:
			r.Faults++
		case Warning:
			r.Warnings++
		}
	}
}

// WriteTable writes the report for people.
func (r Report) WriteTable(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RESULT\tCHECK\tFINDING")
	for _, finding := range r.Findings {
		columns := fmt.Sprintf("%s\t%s\t", finding.Severity, finding.Check)
		for line := range strings.SplitSeq(finding.Message, "\n") {
			fmt.Fprintln(table, columns+clip.Line(line))
			columns = "\t\t"
		}
		if finding.Remedy != "" {
			fmt.Fprintln(table, "\t\tTo mend it: "+clip.Line(finding.Remedy))
		}
	}
	fmt.Fprintf(table, "\nFaults: %d, warnings: %d\n", r.Faults, r.Warnings)
	return table.Flush()
}
