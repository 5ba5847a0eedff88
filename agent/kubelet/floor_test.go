package kubelet

import (
	"testing"

	"github.com/sweepd/sweepd/test/program"
)

func TestAutoStaysJustAboveTheKubeletsThresholds(t *testing.T) {
	const gi, inodes = 1 << 30, 1_000_000
	answerTo := func(settings string) Answer {
		parsed, err := parseConfigz([]byte(`{"kubeletconfig": {"containerLogMaxFiles": 5, ` + settings + `}}`))
		program.Must(t, err)
		return Answer{Settings: parsed}
	}
	usual := answerTo(`"evictionHard": {"nodefs.available": "10%", "nodefs.inodesFree": "5%", "imagefs.available": "15%"}`)
	soft := answerTo(`"evictionHard": {"nodefs.available": "1%"}, "evictionSoft": {"nodefs.available": "20Gi"}`)
	for name, test := range map[string]struct {
		answer       Answer
		size         int64
		sharesImages bool
		bytes, files int64
	}{
		"a disk for logs":     {usual, 100 * gi, false, 11 * gi, 60_000},
		"one disk for all":    {usual, 100 * gi, true, 16 * gi, 60_000},
		"a small disk":        {usual, 100 << 20, false, 20 << 20, 60_000},
		"a higher soft limit": {soft, 100 * gi, false, 21 * gi, 0},
		"eviction off":        {answerTo(`"evictionHard": {"nodefs.available": "0%", "imagefs.available": "100%"}`), 100 * gi, true, 0, 0},
		"no answer yet":       {Answer{}, 100 * gi, true, 0, 0},
		"no answer to be had": {Unaskable(errNo), 100 * gi, false, 11 * gi, 60_000},
	} {
		floor := autoFloor(test.answer, test.size, inodes, test.sharesImages)
		if bytes := floor.Bytes.Of(test.size); bytes != test.bytes || floor.Inodes != test.files {
			t.Errorf("%s: got %d bytes and %d inodes, want %d and %d", name, bytes, floor.Inodes, test.bytes, test.files)
		}
	}
}
