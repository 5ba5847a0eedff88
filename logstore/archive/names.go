package archive

import (
	"strconv"
	"strings"
	"time"

	"github.com/sweepd/sweepd/logstore/logdir"
)

const stampLayout = "20060102T150405.000Z"

// Kind says why the archive has a directory. Its values are part of the directories' names.
type Kind string

// The kinds.
const (
	// Open has links to the files of a run that the kubelet still has.
	Open Kind = ""
	// Ended has what a run had when the kubelet removed it.
	Ended Kind = "ended"
	// FloodStart and Held have copies of a part of a run, without a gap. The run itself may have those lines too.
	FloodStart Kind = "flood"
	Held       Kind = "held"
)

// IsCopy is true for the kinds that stand beside a run.
func (k Kind) IsCopy() bool { return k == FloodStart || k == Held }

// Label is what the name of a run's directory says.
type Label struct {
	Attempt int
	Kind    Kind
	// At is when the run was found gone, or the copy made. It is zero for Open.
	At time.Time
	// Until is the end of a hold.
	Until time.Time
}

func (l Label) name() string {
	fields := []string{strconv.Itoa(l.Attempt)}
	if l.Kind != Open {
		fields = append(fields, string(l.Kind), l.At.UTC().Format(stampLayout))
	}
	if l.Kind == Held {
		fields = append(fields, "until", l.Until.UTC().Format(stampLayout))
	}
	return strings.Join(fields, "-")
}

func parseLabel(name string) (l Label, ok bool) {
	fields := strings.Split(name, "-")
	l.Attempt, ok = logdir.Attempt(fields[0] + ".log")
	if len(fields) >= 3 {
		l.Kind = Kind(fields[1])
		l.At, _ = time.Parse(stampLayout, fields[2])
	}
	if len(fields) == 5 {
		l.Until, _ = time.Parse(stampLayout, fields[4])
	}
	isKnown := l.Kind == Open || l.Kind == Ended || l.Kind.IsCopy()
	return l, ok && isKnown && l.name() == name // That also refuses a malformed time.
}
