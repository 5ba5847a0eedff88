package logdir

import (
	"testing"

	"github.com/sweepd/sweepd/cri"
)

func TestRunIDIsTheSameInTheRuntimeAndOnDisk(t *testing.T) {
	const file = "ns_web_u1/app/3.log"
	want := RunOf(cri.Container{Pod: cri.Pod{Namespace: "ns", Name: "web", UID: "u1"}, Name: "app", Attempt: 3})
	if got, ok := ParseRun(file); got != want || !ok || want.Path() != file {
		t.Errorf("parsed %+v, %t; the runtime's is %+v at %s", got, ok, want, want.Path())
	}
	for _, other := range []string{"", "3.log", "ns_web/app/3.log", "ns_web_u1/3.log", file + ".gz", "x/" + file} {
		if got, ok := ParseRun(other); ok || got != (RunID{}) {
			t.Errorf("%q was taken for %+v", other, got)
		}
	}
}
