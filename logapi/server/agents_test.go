package server

import (
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/test/program"
)

func TestAnAgentMustShowTheCertificateThatItsReportNames(t *testing.T) {
	listening := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "frames") }))
	defer listening.Close()
	own, err := logapi.NewCertificate("logapi")
	program.Must(t, err)
	agents := newAgents(func() *tls.Certificate { return &own })

	for fingerprint, want := range map[string]error{
		logapi.Fingerprint(listening.Certificate().Raw): nil,
		logapi.Fingerprint(own.Certificate[0]):          errWrongCertificate,
		"":                                              errWrongCertificate,
	} {
		to := agent{address: netip.MustParseAddrPort(listening.Listener.Addr().String()), fingerprint: fingerprint}
		frames, err := agents.ask(t.Context(), to, agentRequest{route: logapi.Find, timeout: time.Minute})
		if err == nil {
			program.Must(t, frames.Close())
		}
		if !errors.Is(err, want) {
			t.Errorf("with %q, got %v", fingerprint, err)
		}
	}
}
