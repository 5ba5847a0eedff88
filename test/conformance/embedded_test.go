package conformance

import (
	"testing"

	"github.com/sweepd/sweepd/test/embedded"
)

func TestEmbeddedRuntime(t *testing.T) {
	for _, flavour := range []embedded.Flavour{embedded.Containerd, embedded.CRIO, embedded.Dockerd} {
		t.Run(string(flavour), func(t *testing.T) {
			Runtime{
				Socket:           embedded.Start(t, flavour).Socket,
				replacesOnReopen: flavour == embedded.CRIO,
				refusesReopen:    flavour == embedded.Dockerd,
			}.Run(t)
		})
	}
}
