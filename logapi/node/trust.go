package node

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/cert"
)

const (
	// minRefreshInterval keeps unknown callers from making the agent flood the API server.
	minRefreshInterval = time.Second
	// trustFor bounds how long a certificate that has been replaced still works on a node that the new one has not called.
	trustFor = 10 * time.Minute
)

var (
	errUntrustedCaller = errors.New("the caller's certificate is not the log API's")
	errExpiredCaller   = errors.New("the caller's certificate has expired")
)

// trust knows the log API's certificates, of which there are two during a renewal. It asks for them only when someone calls.
type trust struct {
	read func(context.Context) ([]byte, error)
	log  *slog.Logger

	mu              sync.Mutex
	certificates    []*x509.Certificate
	readAt, triedAt time.Time
}

// verify checks the caller's certificate. The handshake itself checks that the caller holds its key.
func (t *trust) verify(state tls.ConnectionState) error {
	caller := state.PeerCertificates[0]
	if time.Now().After(caller.NotAfter) {
		return errExpiredCaller
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	isTrusted := func() bool {
		return time.Since(t.readAt) < trustFor && slices.ContainsFunc(t.certificates, caller.Equal)
	}
	if !isTrusted() && time.Since(t.triedAt) >= minRefreshInterval {
		t.refresh()
	}
	if !isTrusted() {
		return errUntrustedCaller
	}
	return nil
}

func (t *trust) refresh() {
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	bundle, err := t.read(ctx)
	t.triedAt = time.Now()
	if err != nil {
		t.log.Warn("cannot learn the log API's certificate, so it is refused", "err", err)
		return
	}
	t.readAt = t.triedAt
	t.certificates, _ = cert.ParseCertsPEM(bundle) // A bundle that is empty or damaged admits nobody.
}
