package logapi

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/sweepd/sweepd/logstore/record"
)

func TestALongLineTravelsInPiecesThatSplitNoCharacter(t *testing.T) {
	sent := record.Line{Time: time.Unix(1700000000, 123).UTC(), Stream: record.Stderr, Text: []byte(strings.Repeat("€", maxPiece))}
	decoder := NewDecoder(bytes.NewReader(AppendText(AppendLine(nil, sent), KindEnd, "")))
	var text []byte
	for partial := true; partial; {
		frame, err := decoder.Next()
		if err != nil {
			t.Fatal(err)
		}
		piece := frame.Line()
		if !piece.Time.Equal(sent.Time) || piece.Stream != sent.Stream || !utf8.Valid(piece.Text) || len(piece.Text) > maxPiece {
			t.Fatalf("a piece of %d bytes, on %s at %s", len(piece.Text), piece.Stream, piece.Time)
		}
		text, partial = append(text, piece.Text...), piece.Partial
	}
	if _, err := decoder.Next(); !bytes.Equal(text, sent.Text) || !errors.Is(err, io.EOF) {
		t.Errorf("%d of %d bytes, and then %v", len(text), len(sent.Text), err)
	}
}

func TestAnAnswerThatIsCutAnywhereIsNotTakenForWhole(t *testing.T) {
	answer := AppendJSON(nil, KindPod, Pod{Name: strings.Repeat("long", 200)})
	answer = AppendText(answer, '?', "from a later version")
	answer = AppendText(AppendJSON(answer, KindSummary, Summary{Answered: 1}), KindEnd, "")
	for length := range len(answer) + 1 {
		summary, err := ReadItems(bytes.NewReader(answer[:length]), KindPod, func(Pod) {})
		if whole := length == len(answer); whole && (err != nil || summary.Answered != 1) || !whole && !errors.Is(err, ErrCutShort) {
			t.Fatalf("%d of %d bytes: %+v, %v", length, len(answer), summary, err)
		}
	}
}

func TestSomethingElseThanFramesIsRefused(t *testing.T) {
	for _, answer := range []string{"<html>a proxy's page</html>", "L\x00\x00\x00\x01x"} {
		if _, err := NewDecoder(strings.NewReader(answer)).Next(); err == nil || !strings.Contains(err.Error(), "not in sweepd's format") {
			t.Errorf("%q: %v", answer, err)
		}
	}
}
