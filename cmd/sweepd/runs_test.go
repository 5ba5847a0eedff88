package main

import (
	"fmt"
	"testing"

	"github.com/sweepd/sweepd/test/embedded"
)

func TestPreviousIsTheRunThatCrashedLast(t *testing.T) {
	h := newHost(t, "")
	for pod, test := range map[string]struct {
		befall func(newest, neighbour *embedded.Container)
		want   string
	}{
		"running":         {func(_, _ *embedded.Container) {}, "run 0\n"},
		"crashed":         {func(c, _ *embedded.Container) { c.Exit(1) }, "run 1\n"},
		"exits-again":     {func(c, neighbour *embedded.Container) { neighbour.Exit(0); c.Exit(0) }, "run 1\n"},
		"did-its-part":    {func(c, _ *embedded.Container) { c.Exit(0) }, "run 0\n"},
		"failed-for-good": {func(c, _ *embedded.Container) { c.Exit(1); h.runtime.StopSandbox(c.SandboxID) }, "run 0\n"},
	} {
		var runs [2]*embedded.Container
		for attempt := range runs {
			runs[attempt] = h.runtime.Run(embedded.Spec{Pod: pod, Attempt: attempt})
			runs[attempt].Write("stdout", fmt.Appendln(nil, "run", attempt))
		}
		runs[0].Exit(1)
		test.befall(runs[1], h.runtime.Run(embedded.Spec{Pod: pod, Name: "neighbour"}))
		if got, _ := h.run(0, "logs -p -c main default/"+pod); got != test.want {
			t.Errorf("%s: got %q, want %q", pod, got, test.want)
		}
	}
}
