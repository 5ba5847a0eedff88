package clip

import (
	"strings"
	"testing"
)

func TestOnlyALongMessageIsCutAndNeverInsideACharacter(t *testing.T) {
	for text, want := range map[string]string{
		strings.Repeat("a", 1024): strings.Repeat("a", 1024),
		strings.Repeat("a", 1025): strings.Repeat("a", 1021) + "...",
		strings.Repeat("é", 600):  strings.Repeat("é", 510) + "...",
	} {
		if got := Message(text); got != want {
			t.Errorf("a message of %d bytes became %q", len(text), got)
		}
	}
}
