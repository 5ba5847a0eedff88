// Package kubelet learns the log limits that this node's kubelet uses, from its
// /configz or its files, and tells which limits are in force and where each comes from.
package kubelet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/internal/version"
)

const (
	requestTimeout = 10 * time.Second
	maxAnswerSize  = 1 << 20
	// tokenLifetime is the shortest that the API server grants.
	tokenLifetime = 10 * time.Minute
	// refreshInterval covers a hangup that never arrives.
	refreshInterval = 5 * time.Minute
	// addressMaxAge spaces the reads of the Node while the kubelet does not answer.
	addressMaxAge = time.Minute
)

// ErrAccountName is NewClient's error for a malformed Options.ServiceAccount.
var ErrAccountName = errors.New("the service account for the kubelet must be NAMESPACE/NAME")

// API is the part of the API server that finding and asking the kubelet takes.
type API interface {
	Node(ctx context.Context) (nodeapi.Node, error)
	Token(ctx context.Context, namespace, account string, lifetime time.Duration) (string, error)
	KubeletPeak(ctx context.Context) (nodeapi.KubeletPeak, error)
}

// Options say how to reach the kubelet.
type Options struct {
	API API
	// ServiceAccount is NAMESPACE/NAME of an account that may only read /configz. Its token is worth so
	// little that it is sent whatever certificate the kubelet has, since many sign their own.
	ServiceAccount string
	// Credentials are used if there is no such account, and only with a certificate that their CA has signed.
	Credentials *rest.Config
	// InPod says that the kubelet has told the agent its Node's name. Otherwise the name
	// may be wrong, so the Node's address must be that of one of the machine's interfaces.
	InPod bool
}

// Client asks the kubelet. It is not safe for concurrent use.
type Client struct {
	api                API
	namespace, account string
	inPod              bool
	http               *http.Client
	// roots are the cluster's CA.
	roots *x509.CertPool
	// hangups gets a value when the connection to the kubelet ends.
	hangups chan struct{}

	address     netip.AddrPort
	addressRead time.Time
	failed      bool
	token       string
	tokenMade   time.Time
	// peak is nil until there is an answer.
	peak *nodeapi.KubeletPeak
}

// NewClient returns a client. It makes no request.
func NewClient(options Options) (*Client, error) {
	c := &Client{api: options.API, inPod: options.InPod, hangups: make(chan struct{}, 1)}
	settings := &rest.Config{TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
	if options.ServiceAccount == "" {
		settings = rest.CopyConfig(options.Credentials)
		settings.Insecure, settings.ServerName = false, ""
	} else if c.namespace, c.account, _ = strings.Cut(options.ServiceAccount, "/"); c.namespace == "" || c.account == "" {
		return nil, fmt.Errorf("%w, not %q", ErrAccountName, options.ServiceAccount)
	}
	trust, err := rest.TLSConfigFor(options.Credentials)
	if err != nil {
		return nil, fmt.Errorf("the cluster's CA: %w", err)
	}
	if trust != nil {
		c.roots = trust.RootCAs
	}
	settings.UserAgent = "sweepd/" + version.String()
	settings.NextProtos = []string{"http/1.1"}
	settings.DisableCompression = true
	settings.Dial = c.dial
	// Neither a proxy nor a redirect may lead to another address.
	settings.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	transport, err := rest.TransportFor(settings)
	if err != nil {
		return nil, fmt.Errorf("the credentials for the kubelet: %w", err)
	}
	c.http = &http.Client{
		Transport:     transport,
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c, nil
}

// Settings asks the kubelet.
func (c *Client) Settings(ctx context.Context) (settings Settings, err error) {
	defer func() { c.failed = err != nil }()
	if err := c.locate(ctx); err != nil {
		return Settings{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+c.address.String()+"/configz", nil)
	if err != nil {
		return Settings{}, err
	}
	if err := c.authorize(request); err != nil {
		return Settings{}, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return Settings{}, explainNoAnswer(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerSize))
	if err != nil {
		return Settings{}, fmt.Errorf("read the kubelet's /configz: %w", err)
	}
	if response.StatusCode == http.StatusUnauthorized {
		c.tokenMade = time.Time{} // The account may have been made anew.
	}
	if response.StatusCode != http.StatusOK {
		return Settings{}, explainStatus(response.StatusCode)
	}
	if settings, err = parseConfigz(body); err != nil {
		return Settings{}, lasting(fmt.Errorf("the kubelet's answer to /configz: %.300s", err.Error()))
	}
	settings.Unverified = c.account != "" && !isSignedFor(response.TLS, c.address.Addr(), c.roots)
	if settings.Peak, err = c.remember(ctx, settings); err != nil {
		return Settings{}, err
	}
	return settings, nil
}

// remember returns the most that the kubelet has said it keeps since its last verified answer, to this agent or to earlier ones.
func (c *Client) remember(ctx context.Context, settings Settings) (nodeapi.KubeletPeak, error) {
	if !settings.Unverified {
		c.peak = &nodeapi.KubeletPeak{}
	}
	if c.peak == nil {
		earlier, err := c.api.KubeletPeak(ctx)
		if err != nil && !nodeapi.IsRefusal(err) {
			return earlier, err
		}
		c.peak = &earlier
	}
	*c.peak = raisedPeak(*c.peak, settings.Limits)
	return *c.peak, nil
}

// awaitChange returns when the connection ends. A kubelet's limits change only when it restarts, which ends its connections.
func (c *Client) awaitChange(ctx context.Context) {
	select {
	case <-c.hangups:
	case <-time.After(refreshInterval):
	case <-ctx.Done():
	}
}

// locate reads the kubelet's address from the Node at first, and again if asking there has failed.
func (c *Client) locate(ctx context.Context) error {
	if c.address.IsValid() && (!c.failed || time.Since(c.addressRead) < addressMaxAge) {
		return nil
	}
	node, err := c.api.Node(ctx)
	if err != nil {
		return explainAPI(err)
	}
	address, err := ownAddress(node, c.inPod)
	if err == nil {
		c.address, c.addressRead = address, time.Now()
	}
	return err
}

func (c *Client) authorize(request *http.Request) error {
	if c.account == "" {
		return nil // The transport has the credentials.
	}
	if time.Since(c.tokenMade) > tokenLifetime*4/5 {
		token, err := c.api.Token(request.Context(), c.namespace, c.account, tokenLifetime)
		if err != nil {
			return explainAPI(err)
		}
		c.token, c.tokenMade = token, time.Now()
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	return nil
}

func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	connection, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return watchedConn{Conn: connection, hangups: c.hangups}, nil
}

// watchedConn reports its end. The transport closes an idle connection as soon as the other side does.
type watchedConn struct {
	net.Conn
	hangups chan<- struct{}
}

func (c watchedConn) Close() error {
	select {
	case c.hangups <- struct{}{}:
	default:
	}
	return c.Conn.Close()
}

func explainNoAnswer(err error) error {
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		return lasting(fmt.Errorf("the cluster's CA does not vouch for the kubelet, so no credentials were sent: %w", err))
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return refused(fmt.Errorf("the kubelet does not answer, perhaps for a NetworkPolicy or a firewall: %w", err))
	}
	return fmt.Errorf("the kubelet does not answer: %w", err)
}

// explainStatus leaves the body out, since it may not be the kubelet's.
func explainStatus(code int) error {
	answer := fmt.Sprintf("the kubelet answers /configz with %d %s", code, http.StatusText(code))
	switch code {
	case http.StatusUnauthorized:
		return refused(errors.New(answer + ": its webhook authentication may be off"))
	case http.StatusForbidden:
		return refused(errors.New(answer + ": this takes `get` on nodes/configz, and Kubernetes 1.33 or later"))
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return lasting(errors.New(answer + ": its debugging handlers may be off"))
	}
	return errors.New(answer)
}

func explainAPI(err error) error {
	if nodeapi.IsRefusal(err) {
		return refused(err)
	}
	return err
}
