package history

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/logstore/filter"
)

func TestASearchThatUnpacksAheadReadsWhatAPlainReadDoes(t *testing.T) {
	f := newFixture(t)
	// The first is larger than all the chunks, and the third is cut short.
	long := strings.Repeat("x", chunkSize/2)
	f.write(rotated(0)+".gz", strings.Repeat(long+" a ", 2*manyChunks+4)+"b+", rotated(1)+".gz", "c d")
	cut := packed(f.records("e " + long))
	f.raw(rotated(2)+".gz", cut[:len(cut)-4])
	f.write(rotated(3)+".gz", "f", rotated(4), "g", rotated(5)+".gz", "h", live, "i")

	for name, limits := range map[string]Limits{"alone": {}, "in turns": NewLimits(maxHeld)} {
		for tail, want := range map[int]string{-1: strings.Repeat("a ", 2*manyChunks+4) + "bc d e f g h i ", 7: "bc d e f g h i "} {
			got, err := f.read(Options{Filter: filter.Filter{Tail: tail, Exclude: []string{"^x"}}, Limits: limits})
			if got != want || !errors.Is(err, errIncomplete) || len(limits.ahead) > 0 {
				t.Errorf("%s, tail %d: got %q, %v", name, tail, got, err)
			}
		}
	}
	if want := fmt.Sprint(f.path(rotated(2)), ".gz is damaged: unexpected EOF\n"); f.warned.String() != strings.Repeat(want, 4) {
		t.Errorf("it warned: %s", &f.warned)
	}
}
