// Package cri owns the conversation with the container runtime: finding its
// socket, and the few calls that sweepd makes, in sweepd's own plain types.
package cri

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const (
	// callTimeout applies where the caller sets no deadline.
	callTimeout = 30 * time.Second
	// maxMessageSize is the kubelet's own limit.
	maxMessageSize = 16 << 20
)

var (
	// ErrNotFound means that the runtime does not know the container or sandbox.
	ErrNotFound = errors.New("not found")
	// ErrNoAnswer means that the runtime was unreachable or too slow. The call
	// may yet take effect. Any other error is the runtime's own refusal.
	ErrNoAnswer = errors.New("no answer from the runtime")
)

// Options configure a Client.
type Options struct {
	// Endpoint is the runtime's socket, as unix:///path or a plain path. If it
	// is empty, the usual places of k3s, k0s, MicroK8s, CRI-O and containerd are tried.
	Endpoint string
	// Metrics may be nil.
	Metrics *Metrics
}

// Client talks to one runtime. It is safe for concurrent use.
type Client struct {
	connection *grpc.ClientConn
	runtime    runtimeapi.RuntimeServiceClient
	dialer     *dialer
}

// New returns a client that connects on first use, and again whenever the
// runtime restarts. The runtime need not be there yet.
func New(options Options) (*Client, error) {
	if options.Endpoint == "" {
		return newClient(knownSockets, options.Metrics)
	}
	return newClient([]string{strings.TrimPrefix(options.Endpoint, "unix://")}, options.Metrics)
}

func newClient(sockets []string, metrics *Metrics) (*Client, error) {
	dialer := &dialer{candidates: sockets}
	connection, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(dialer.dial),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageSize), grpc.ForceCodecV2(newCodec())),
		// A window that grows costs a ping and its answer with each listing.
		grpc.WithStaticStreamWindowSize(maxMessageSize),
		grpc.WithStaticConnWindowSize(maxMessageSize),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 3 * time.Second,
		}),
		grpc.WithUnaryInterceptor(metrics.intercept),
	)
	if err != nil {
		return nil, fmt.Errorf("set up the connection to the runtime: %w", err)
	}
	return &Client{connection: connection, runtime: runtimeapi.NewRuntimeServiceClient(connection), dialer: dialer}, nil
}

// Close ends the connection.
func (c *Client) Close() error { return c.connection.Close() }

// RuntimeName asks what the runtime calls itself, such as containerd or cri-o.
func (c *Client) RuntimeName(ctx context.Context) (string, error) {
	reply, err := c.runtime.Version(ctx, &runtimeapi.VersionRequest{})
	return reply.GetRuntimeName(), err
}

// AwaitLoss waits until the client has been connected and then is no longer.
// It returns false if ctx ends first.
func (c *Client) AwaitLoss(ctx context.Context) bool {
	for {
		state := c.connection.GetState()
		if !c.connection.WaitForStateChange(ctx, state) {
			return false
		}
		if state == connectivity.Ready {
			return true
		}
	}
}

// Metrics count the calls to the runtime.
type Metrics struct {
	calls    *prometheus.CounterVec
	duration *prometheus.HistogramVec
}

// NewMetrics registers the sweepd_cri_* metrics.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	factory := promauto.With(registerer)
	return &Metrics{
		calls: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sweepd_cri_requests_total", Help: "Calls to the container runtime, by method and gRPC code.",
		}, []string{"method", "code"}),
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "sweepd_cri_request_duration_seconds", Help: "Time that the container runtime took to answer.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 7),
		}, []string{"method"}),
	}
}

// intercept gives each call a deadline, counts it, and sorts its error.
func (m *Metrics) intercept(ctx context.Context, fullMethod string, request, reply any, connection *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if _, set := ctx.Deadline(); !set {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callTimeout)
		defer cancel()
	}
	method, start := path.Base(fullMethod), time.Now()
	answer := status.Convert(invoke(ctx, fullMethod, request, reply, connection, options...))
	if m != nil {
		m.calls.WithLabelValues(method, answer.Code().String()).Inc()
		m.duration.WithLabelValues(method).Observe(time.Since(start).Seconds())
	}
	switch answer.Code() {
	case codes.OK:
		return nil
	case codes.NotFound:
		return fmt.Errorf("%s: %w: %s", method, ErrNotFound, answer.Message())
	// gRPC reports a broken stream as Internal.
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Internal:
		return fmt.Errorf("%s: %w: %s", method, ErrNoAnswer, answer.Message())
	default:
		return fmt.Errorf("%s: %s", method, answer.Message())
	}
}
