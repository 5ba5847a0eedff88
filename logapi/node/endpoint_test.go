package node

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/filter"
	"github.com/sweepd/sweepd/logstore/history"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/logstore/podinfo"
	"github.com/sweepd/sweepd/test/program"
)

func newCaller(t *testing.T, lifetime time.Duration) (public []byte, pair tls.Certificate) {
	public, private, err := logapi.NewCertificatePEM("sweepd-logapi.sweepd.svc", time.Now(), time.Now().Add(lifetime))
	program.Must(t, err)
	pair, err = tls.X509KeyPair(public, private)
	program.Must(t, err)
	return public, pair
}

// served is an endpoint over a temporary folder, with four streams.
type served struct {
	*testing.T
	*Endpoint
	dir, address string
	logAPI       tls.Certificate
	published    atomic.Pointer[[]byte]
}

func serve(t *testing.T) *served {
	public, pair := newCaller(t, time.Hour)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	program.Must(t, err)
	s := &served{T: t, dir: t.TempDir(), address: listener.Addr().String(), logAPI: pair}
	s.published.Store(&public)
	s.Endpoint, err = NewEndpoint(EndpointOptions{
		Node: Node{
			Files: history.Node{Logs: logdir.Root{Path: s.dir}, Archive: archive.At(t.TempDir())}, Records: podinfo.At(t.TempDir()),
			Exited: func(context.Context, history.Run) bool { return false },
		},
		MaxStreams: 4, Log: slog.New(slog.DiscardHandler),
		Trusted: func(context.Context) ([]byte, error) { return *s.published.Load(), nil },
	})
	program.Must(t, err)
	go func() { _ = s.Serve(t.Context(), listener) }()
	return s
}

// get leaves the answer open until the test ends.
func (s *served) get(path string, certificates ...tls.Certificate) error {
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true, Certificates: certificates}}}
	response, err := client.Get("https://" + s.address + path)
	if err != nil {
		return err
	}
	s.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		return logapi.ReadError(response)
	}
	return nil
}

func (s *served) call(certificates ...tls.Certificate) error {
	return s.get("/pods", certificates...)
}

// write gives the namespace a pod with a log.
func (s *served) write(namespace string) {
	dir := filepath.Join(s.dir, namespace+"_web_1", "main")
	program.Must(s, os.MkdirAll(dir, 0o700))
	program.Must(s, os.WriteFile(filepath.Join(dir, "0.log"), []byte("2026-01-02T03:04:05Z stdout F hello\n"), 0o600))
}

func (s *served) follow(user, namespace string) error {
	values := logapi.Request{Node: "a", Pod: "web", UID: "1", Container: "main", Follow: true, Filter: filter.Filter{Tail: -1}}.Values()
	values.Set("user", user)
	values.Set("namespace", namespace)
	return s.get("/lines?"+values.Encode(), s.logAPI)
}

func TestOnlyTheCertificatesInTheAPIServiceAreAnswered(t *testing.T) {
	s := serve(t)
	first := s.logAPI
	secondPublic, second := newCaller(t, time.Hour)
	expiredPublic, expired := newCaller(t, -time.Minute)
	s.published.Store(new(slices.Concat(*s.published.Load(), expiredPublic)))

	program.Must(t, s.call(first))
	// The certificate is public, so it must be worth nothing without its key.
	copied := tls.Certificate{Certificate: first.Certificate, PrivateKey: second.PrivateKey}
	for name, err := range map[string]error{
		"no certificate": s.call(), "another": s.call(second), "an agent's": s.call(s.certificate), "a copy": s.call(copied), "an expired one": s.call(expired),
	} {
		if err == nil {
			t.Errorf("a caller with %s was answered", name)
		}
	}

	s.published.Store(new(slices.Concat(secondPublic, *s.published.Load())))
	program.Eventually(t, time.Minute, func() error { return s.call(second) })
	program.Must(t, s.call(first))

	thirdPublic, third := newCaller(t, time.Hour)
	s.published.Store(&thirdPublic)
	program.Eventually(t, time.Minute, func() error { return s.call(third) })
	if s.call(first) == nil {
		t.Error("the certificate that was replaced still works")
	}
}

func TestSilentConnectionsDoNotLockTheLogAPIOut(t *testing.T) {
	s := serve(t)
	for range 2 * maxStrangers {
		conn, err := net.Dial("tcp", s.address)
		program.Must(t, err)
		defer conn.Close()
	}
	program.Must(t, s.call(s.logAPI))
}

// hostConn is a connection from some host, which only notes that it was closed.
type hostConn struct {
	net.Conn
	host   string
	closed bool
}

func (c *hostConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.host)} }
func (c *hostConn) Close() error         { c.closed = true; return nil }

func TestTheBusiestHostLosesItsOldestSilentConnections(t *testing.T) {
	var s strangers
	open := func(host string) *hostConn {
		conn := &hostConn{host: host}
		s.track(conn, http.StateNew)
		return conn
	}
	otherHost, trusted, oldest := open("10.0.0.1"), open("10.0.0.2"), open("10.0.0.2")
	s.track(trusted, http.StateActive)
	for range 2 * maxStrangers {
		open("10.0.0.2")
	}
	if otherHost.closed || trusted.closed || !oldest.closed || len(s.conns) != maxStrangers {
		t.Errorf("closed: another host's %t, a trusted one %t, the oldest %t; %d are kept", otherHost.closed, trusted.closed, oldest.closed, len(s.conns))
	}
}

func TestOneUserWithTwoNamespacesLeavesAStreamForOthers(t *testing.T) {
	s := serve(t)
	for _, namespace := range []string{"first", "second", "other"} {
		s.write(namespace)
	}
	for _, namespace := range []string{"first", "second", "first"} {
		program.Must(t, s.follow("greedy", namespace))
	}
	if err := s.follow("greedy", "second"); logapi.CodeOf(err) != http.StatusTooManyRequests {
		t.Errorf("the user's fourth stream gave %v", err)
	}
	program.Must(t, s.follow("other", "other"))
}
