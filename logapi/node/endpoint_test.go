package node

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/program"
)

func newCaller(t *testing.T) (public []byte, pair tls.Certificate) {
	public, private, err := logapi.NewCertificatePEM("sweepd-logapi.sweepd.svc")
	program.Must(t, err)
	pair, err = tls.X509KeyPair(public, private)
	program.Must(t, err)
	return public, pair
}

func TestOnlyTheCertificateInTheAPIServiceIsAnswered(t *testing.T) {
	firstPublic, first := newCaller(t)
	secondPublic, second := newCaller(t)
	var published atomic.Pointer[[]byte]
	published.Store(&firstPublic)

	dir := t.TempDir()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	program.Must(t, err)
	e, err := NewEndpoint(EndpointOptions{
		Node:       Node{Files: history.Node{Logs: logdir.Root{Path: dir}, Archive: archive.At(dir)}, Records: podinfo.At(dir)},
		MaxStreams: 1, Log: slog.New(slog.DiscardHandler),
		Trusted: func(context.Context) ([]byte, error) { return *published.Load(), nil },
	})
	program.Must(t, err)
	go func() { _ = e.Serve(t.Context(), listener) }()
	call := func(certificates ...tls.Certificate) error {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true, Certificates: certificates}}}
		response, err := client.Get("https://" + listener.Addr().String() + "/pods")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("status %s", response.Status)
		}
		return nil
	}

	program.Must(t, call(first))
	// The certificate is public, so it must be worth nothing without its key.
	copied := tls.Certificate{Certificate: first.Certificate, PrivateKey: second.PrivateKey}
	for name, err := range map[string]error{"no certificate": call(), "another": call(second), "an agent's": call(e.certificate), "a copy": call(copied)} {
		if err == nil {
			t.Errorf("a caller with %s was answered", name)
		}
	}
	published.Store(&secondPublic)
	program.Eventually(t, time.Minute, func() error { return call(second) })
	if call(first) == nil {
		t.Error("the certificate that was replaced still works")
	}
}
