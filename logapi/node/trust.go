package node

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"log/slog"
	"sync"
	"time"
)

const (
	// minRefreshInterval keeps unknown callers from making the agent flood the API server.
	minRefreshInterval = time.Second
	// trustFor bounds how long a certificate that has been replaced still works on a node that the new one has not called.
	trustFor = 10 * time.Minute
)

var errUntrustedCaller = errors.New("the caller's certificate is not the log API's")

// trust knows the log API's certificate. It asks for it only when someone calls.
type trust struct {
	read func(context.Context) ([]byte, error)
	log  *slog.Logger

	mu              sync.Mutex
	certificate     []byte
	readAt, triedAt time.Time
}

// verify checks the caller's certificate. The handshake itself checks that the caller holds its key.
func (t *trust) verify(state tls.ConnectionState) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	isTrusted := func() bool {
		return time.Since(t.readAt) < trustFor && bytes.Equal(state.PeerCertificates[0].Raw, t.certificate)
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
	t.certificate, t.readAt = nil, t.triedAt
	if block, _ := pem.Decode(bundle); block != nil {
		t.certificate = block.Bytes
	}
}
