package conformance_test

import (
	"testing"

	"github.com/sweepd/sweepd/test/conformance"
	"github.com/sweepd/sweepd/test/embedded"
)

func TestEmbeddedRuntime(t *testing.T) {
	for _, flavour := range []embedded.Flavour{embedded.Containerd, embedded.CRIO, embedded.Dockerd} {
		t.Run(string(flavour), func(t *testing.T) {
			conformance.Runtime{
				Socket:           embedded.Start(t, flavour).Socket,
				ReplacesOnReopen: flavour == embedded.CRIO,
				RefusesReopen:    flavour == embedded.Dockerd,
			}.Run(t)
		})
	}
}
