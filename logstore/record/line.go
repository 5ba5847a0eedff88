package record

import "time"

// Line is a line that a container printed, joined from its records, or a piece of a very long one.
type Line struct {
	// Time is that of its first record.
	Time   time.Time
	Stream Stream
	// Partial is set if no newline follows: the line goes on in the next piece, or the container has not finished it.
	Partial bool
	// Context marks a line that is only a match's neighbour, and Skipped one before which lines were left out. Both need --before or --after.
	Context, Skipped bool
	// Text is valid only until the next line is read.
	Text []byte
}

// String returns stdout or stderr.
func (s Stream) String() string {
	if s == Stderr {
		return "stderr"
	}
	return "stdout"
}
