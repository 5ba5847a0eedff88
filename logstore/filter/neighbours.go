package filter

import "github.com/sweepd/sweepd/logstore/record"

// maxReused is the size of the largest buffer that is kept for another line.
const maxReused = 1 << 10

// Neighbours takes a container's lines in order, and passes on the matches with the lines around them, as grep does.
type Neighbours struct {
	Before, After int
	Emit          func(record.Line)
	// MaxHeld bounds the bytes that wait for a match. TooLong is called at a match that gets fewer lines for that.
	MaxHeld int
	TooLong func()

	held      []record.Line
	heldBytes int
	// owed counts the lines that are still to follow the last match.
	owed int
	// skipped is set if a line was left out after the last that was passed on, and cut if MaxHeld was the cause.
	skipped, cut bool
}

// Owed returns how many of the next lines are wanted, whether they match or not.
func (n *Neighbours) Owed() int { return n.owed }

// Owe makes the next lines wanted, as after a match.
func (n *Neighbours) Owe() { n.owed = n.After }

// Add takes a line. It is a match unless it is marked as Context.
func (n *Neighbours) Add(line record.Line) {
	if line.Skipped {
		n.Skip()
	}
	switch {
	case !line.Context:
		n.Release()
		n.pass(line)
		n.owed = n.After
	case n.owed > 0:
		n.pass(line)
		n.owed--
	default:
		n.hold(line)
	}
}

// Skip tells that lines were left out here.
func (n *Neighbours) Skip() {
	n.held, n.heldBytes, n.owed, n.skipped, n.cut = nil, 0, 0, true, false
}

// Release passes on the lines that wait for a match.
func (n *Neighbours) Release() {
	if n.cut && len(n.held) < n.Before {
		n.TooLong()
	}
	for _, line := range n.held {
		n.pass(line)
	}
	n.held, n.heldBytes, n.cut = nil, 0, false
}

func (n *Neighbours) pass(line record.Line) {
	line.Skipped, n.skipped = n.skipped, false
	n.Emit(line)
}

func (n *Neighbours) hold(line record.Line) {
	if n.Before == 0 {
		n.skipped = true
		return
	}
	var spare []byte
	for len(n.held) == n.Before || len(n.held) > 0 && n.heldBytes+len(line.Text) > n.MaxHeld {
		n.skipped, n.cut = true, len(n.held) < n.Before
		spare, n.held[0].Text = n.held[0].Text, nil
		n.held, n.heldBytes = n.held[1:], n.heldBytes-len(spare)
	}
	if cap(spare) > maxReused {
		spare = nil
	}
	line.Text = append(spare[:0], line.Text...)
	n.held, n.heldBytes = append(n.held, line), n.heldBytes+len(line.Text)
}
