package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"github.com/sweepd/sweepd/logapi"
)

var (
	errWrongCertificate = errors.New("what answers at its agent's address has another certificate than its NodeReport names")
	errNoAgent          = errors.New("no agent serves its logs")
)

// agent is where a node's logs are served. Its address is zero if they are not.
type agent struct {
	node        string
	address     netip.AddrPort
	fingerprint string
}

// agents calls them, on a connection for each request: thousands of idle ones would take more memory than all else.
type agents struct{ transport *http.Transport }

// dialKey holds a dialing in a request's context.
type dialKey struct{}

type dialing struct {
	fingerprint string
	timeout     time.Duration
}

func newAgents(own func() *tls.Certificate) agents {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		want, _ := ctx.Value(dialKey{}).(dialing)
		dialer := tls.Dialer{Config: &tls.Config{
			MinVersion:           tls.VersionTLS13,
			CurvePreferences:     []tls.CurveID{tls.X25519},
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own(), nil },
			// The certificate is pinned, in place of a chain.
			InsecureSkipVerify: true,
			VerifyConnection: func(state tls.ConnectionState) error {
				if logapi.Fingerprint(state.PeerCertificates[0].Raw) != want.fingerprint {
					return errWrongCertificate
				}
				return nil
			},
		}}
		// The transport lets a dial outlive its request.
		ctx, cancel := context.WithTimeout(ctx, want.timeout+time.Second)
		defer cancel()
		return dialer.DialContext(ctx, network, address)
	}
	return agents{&http.Transport{DialTLSContext: dial, DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 8 << 10}}
}

// agentRequest is what an agent is asked.
type agentRequest struct {
	route  logapi.Route
	caller logapi.Caller
	values url.Values
	// timeout is how long an agent may be silent.
	timeout time.Duration
}

// ask returns an agent's frames. Its errors are for the user, and name no address.
func (a agents) ask(ctx context.Context, to agent, q agentRequest) (io.ReadCloser, error) {
	if !to.address.IsValid() {
		return nil, errNoAgent
	}
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, dialKey{}, dialing{to.fingerprint, q.timeout}))
	body := &watchedBody{ctx: ctx, cancel: cancel, timeout: q.timeout}
	body.timer = time.AfterFunc(q.timeout, func() { cancel(fmt.Errorf("it did not answer within %s", q.timeout)) })
	defer body.timer.Stop()

	query := q.values.Encode() + "&" + url.Values{"namespace": {q.caller.Namespace}, "user": {q.caller.User}}.Encode()
	address := &url.URL{Scheme: "https", Host: to.address.String(), Path: "/" + string(q.route), RawQuery: query}
	request := &http.Request{Method: http.MethodGet, URL: address, Header: http.Header{}}
	response, err := a.transport.RoundTrip(request.WithContext(ctx)) //nolint:bodyclose // watchedBody closes it.
	if err != nil {
		defer cancel(nil)
		return nil, body.explain(err)
	}
	if body.ReadCloser = response.Body; response.StatusCode != http.StatusOK {
		defer body.Close()
		refusal := logapi.ReadError(response)
		return nil, refusal
	}
	return body, nil
}

// watchedBody fails when a read waits too long. Time between reads is the caller's, and does not count.
type watchedBody struct {
	io.ReadCloser
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.timeout)
	n, err := b.ReadCloser.Read(p)
	b.timer.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.explain(err)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

func (b *watchedBody) explain(err error) error {
	if b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("its agent cannot be reached: %w", errno)
	}
	if errors.Is(err, errWrongCertificate) {
		return errWrongCertificate
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("its agent broke the connection off: %w", err)
}
