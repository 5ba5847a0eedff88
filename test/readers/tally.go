package readers

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"
)

// maxLine keeps a garbled number from taking all memory.
const maxLine = 1 << 27

// Tally notes which numbered lines were delivered, in any order. A line counts when its number has come.
type Tally struct {
	mu               sync.Mutex
	seen             []bool
	count, duplicate int
	mislabelled      int
	wrongLabels      string
	// heads and tails are the parts of numbers that the runtime split between two records, and joined the pairs that
	// have come. A reader that reads two files at once delivers them in any order.
	heads, tails []string
	joined       [][2]string
}

// Gap is a run of missed lines.
type Gap struct{ First, Last int }

// Last returns the highest number delivered.
func (t *Tally) Last() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return max(len(t.seen)-1, 0)
}

// Delivered returns how many different lines were delivered.
func (t *Tally) Delivered() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.count
}

// Duplicated returns how many times a line was delivered again.
func (t *Tally) Duplicated() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.duplicate
}

// Gaps returns the lines from first to last that were not delivered.
func (t *Tally) Gaps(first, last int) (gaps []Gap) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for number := first; number <= last; number++ {
		switch {
		case number < len(t.seen) && t.seen[number]:
		case len(gaps) > 0 && gaps[len(gaps)-1].Last == number-1:
			gaps[len(gaps)-1].Last = number
		default:
			gaps = append(gaps, Gap{number, number})
		}
	}
	return gaps
}

// Missed returns how many of the lines from first to last were not delivered.
func (t *Tally) Missed(first, last int) (missed int) {
	for _, gap := range t.Gaps(first, last) {
		missed += gap.Last - gap.First + 1
	}
	return missed
}

// Mislabelled returns how many lines came with another namespace, pod or container, or none, and what the last one had.
func (t *Tally) Mislabelled() (lines int, example string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.mislabelled, t.wrongLabels
}

// Complete returns an error unless lines 1 to count were delivered.
func (t *Tally) Complete(count int) error {
	if gaps := t.Gaps(1, count); len(gaps) > 0 {
		return fmt.Errorf("missed %d of %d lines in %d gaps, from %v on",
			t.Missed(1, count), count, len(gaps), gaps[:min(len(gaps), 5)])
	}
	return nil
}

// Writer takes lines of the form LABELS|TEXT, which should all start with labels.
func (t *Tally) Writer(labels string) io.Writer { return &lineWriter{deliver: t.labelled(labels)} }

func (t *Tally) labelled(labels string) func(lines []byte) {
	want := []byte(labels)
	return func(lines []byte) {
		t.mu.Lock()
		defer t.mu.Unlock()
		for line := range bytes.Lines(lines) {
			got, text, found := bytes.Cut(line, []byte("|"))
			if found && !bytes.HasPrefix(line, want) {
				t.mislabelled++
				t.wrongLabels = string(got)
			}
			t.text(text)
		}
	}
}

// lines takes whole lines as the container printed them.
func (t *Tally) lines(lines []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for line := range bytes.Lines(lines) {
		t.text(line)
	}
}

// records takes whole CRI records.
func (t *Tally) records(records []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for record := range bytes.Lines(records) {
		const streamAndTag = len(" stdout F ")
		if start := bytes.IndexByte(record, ' ') + streamAndTag; start < len(record) {
			t.text(record[start:])
		}
	}
}

// text takes a line, or a part of one that the runtime split at a rotation. A collector may have joined the first part
// to some other line.
func (t *Tally) text(text []byte) {
	if len(text) == 0 {
		return
	}
	if next := bytes.Index(text[1:], []byte("seq=")) + 1; next > 0 {
		t.text(text[:next])
		t.text(text[next:])
		return
	}
	word, rest, spaced := bytes.Cut(bytes.TrimSuffix(text, []byte("\n")), []byte(" "))
	if number, _, unspaced := bytes.Cut(word, []byte("level=")); unspaced && (len(number) > 0 || len(t.heads) > 0) {
		// OpenTelemetry trims the space at the end of a part.
		word, rest, spaced = number, []byte("level="), true
	}
	switch {
	case spaced && t.note(word):
		return
	case spaced && bytes.HasPrefix(rest, []byte("level=")):
		t.tails = append(t.tails, string(word))
	case !spaced && startsNumber(word):
		t.heads = append(t.heads, string(word))
	default:
		return
	}
	t.join()
}

// join counts a head and a tail that make a number which has not come yet, or came as these two before.
func (t *Tally) join() {
	for h, head := range t.heads {
		for i, tail := range t.tails {
			pair, word := [2]string{head, tail}, []byte(head+tail)
			number, valid := numberOf(word)
			isNew := valid && (number >= len(t.seen) || !t.seen[number])
			if isNew || slices.Contains(t.joined, pair) {
				t.note(word)
				t.heads, t.tails, t.joined = slices.Delete(t.heads, h, h+1), slices.Delete(t.tails, i, i+1), append(t.joined, pair)
				return
			}
		}
	}
}

// startsNumber reports whether word could be the start of one such as seq=12.
func startsNumber(word []byte) bool {
	const prefix = "seq="
	return len(word) > 0 && bytes.HasPrefix([]byte(prefix), word[:min(len(word), len(prefix))])
}

// numberOf reads a word such as seq=12.
func numberOf(word []byte) (number int, valid bool) {
	digits, ok := bytes.CutPrefix(word, []byte("seq="))
	for _, digit := range digits {
		if number = number*10 + int(digit-'0'); digit < '0' || digit > '9' || number > maxLine {
			return 0, false
		}
	}
	return number, ok && len(digits) > 0
}

// note counts a word such as seq=12, and reports whether it was one.
func (t *Tally) note(word []byte) bool {
	number, valid := numberOf(word)
	if !valid {
		return false
	}
	if number >= len(t.seen) {
		t.seen = append(t.seen, make([]bool, number+1-len(t.seen))...)
	}
	if t.seen[number] {
		t.duplicate++
		return true
	}
	t.seen[number] = true
	t.count++
	return true
}

// lineWriter passes on whole lines, and keeps an unfinished one until its end comes.
type lineWriter struct {
	deliver    func(lines []byte)
	unfinished []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	end := bytes.LastIndexByte(p, '\n') + 1
	whole := p[:end]
	if end > 0 && len(w.unfinished) > 0 {
		first := bytes.IndexByte(whole, '\n') + 1
		w.deliver(append(w.unfinished, whole[:first]...))
		w.unfinished, whole = w.unfinished[:0], whole[first:]
	}
	w.deliver(whole)
	w.unfinished = append(w.unfinished, p[end:]...)
	return len(p), nil
}

// OnlyEndsOfFiles returns an error unless the gaps are what rsyslog misses under any rotator. It lets go of a renamed file
// at once, and so misses what the runtime still adds: a few lines, at most once for each file of that size limit.
func OnlyEndsOfFiles(gaps []Gap, printed int, limit int64) error {
	// A line takes under 200 bytes, and a file is rotated in its last third. At 6 MiB/s, 2,000 lines are 60 ms.
	const lineSize = 200
	longestGap := min(2000, int(limit/lineSize/4))
	if files := int64(printed)*lineSize/(limit*2/3) + 1; int64(len(gaps)) > files {
		return fmt.Errorf("missed lines in %d places, and there were at most %d files", len(gaps), files)
	}
	for _, gap := range gaps {
		if gap.Last-gap.First >= longestGap {
			return fmt.Errorf("missed lines %d to %d of %d", gap.First, gap.Last, printed)
		}
	}
	return nil
}
