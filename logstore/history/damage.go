package history

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/sweepd/sweepd/logstore/record"
)

// blockSize is the unit in which a filesystem loses data.
const blockSize = 4096

// damage counts what a scanner could not read as whole records.
type damage struct {
	// zeros are the bytes of holes, as a power cut or a truncation leaves them.
	zeros int
	// torn records lack their end, as a full disk leaves them.
	torn int
	// strangers are whole lines that are no records.
	strangers int
}

func (d damage) String() string {
	var parts []string
	if d.zeros > 0 {
		parts = append(parts, fmt.Sprintf("NUL bytes in place of lines, as after a power cut or a truncation: %d", d.zeros))
	}
	if d.torn > 0 {
		parts = append(parts, fmt.Sprintf("writes that stop in the middle of a record, as on a full disk: %d", d.torn))
	}
	if d.strangers > 0 {
		parts = append(parts, fmt.Sprintf("skipped lines that are not CRI records: %d", d.strangers))
	}
	return strings.Join(parts, "; ")
}

// findHole returns the bounds of the first NUL bytes in line that no container
// printed, or two zeros. offset is the place of line in its file.
func findHole(line []byte, offset int64) (start, end int) {
	for {
		next := bytes.IndexByte(line[end:], 0)
		if next < 0 {
			return 0, 0
		}
		start = end + next
		end = len(line) - len(bytes.TrimLeft(line[start:], "\x00"))
		_, beforeRecord := record.Start(line[end:])
		wholeBlocks := (offset+int64(start))%blockSize == 0 && (end-start)%blockSize == 0
		longerThanRecords := end-start >= bufferSize/2
		if start == 0 || beforeRecord || wholeBlocks || longerThanRecords {
			return start, end
		}
	}
}

// findSecondRecord returns the place in line of a record that was written
// straight after a torn one, or -1. following is what comes after the line.
//
// A container may also print a record as text. That was stamped before the
// line that holds it, so only a time between this line's and the next counts.
func findSecondRecord(line, following []byte) int {
	for at, stamp := record.Find(line, 0); at >= 0; at, stamp = record.Find(line, at) {
		first, hasHeader := record.Start(line[:at])
		if !hasHeader {
			return at
		}
		if stamp.After(first) && !stamp.After(timeOfNext(following)) {
			return at
		}
	}
	return -1
}

func timeOfNext(following []byte) time.Time {
	if at, ok := record.Start(following); ok {
		return at
	}
	return time.Now()
}
