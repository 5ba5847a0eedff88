package s3

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"github.com/sweepd/sweepd/test/program"
)

// Fault is what the proxy does to requests.
type Fault int

const (
	// Healthy passes every request on.
	Healthy Fault = iota
	// Down closes each connection.
	Down
	// Flaky fails one request in five. Every other one of those reaches the server first, so only its answer is lost.
	Flaky
	// Silent answers nothing until the caller gives up or the fault ends.
	Silent
)

// Counts are the requests that came to the proxy, failed ones too.
type Counts struct {
	Puts, Gets, Lists, Deletes, Others int
	// Sent is the bytes of the answers' bodies.
	Sent int64
}

// Total returns the number of requests.
func (c Counts) Total() int { return c.Puts + c.Gets + c.Lists + c.Deletes + c.Others }

// Proxy stands before the server.
type Proxy struct {
	// Endpoint is for bucket.endpoint.
	Endpoint string

	pass *httputil.ReverseProxy

	mu      sync.Mutex
	counts  Counts
	fault   Fault
	latency time.Duration
	serial  int
}

func startProxy(t program.T, address, backend string) *Proxy {
	listener, err := net.Listen("tcp", address+":0")
	program.Must(t, err)
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
	p := &Proxy{Endpoint: "http://" + listener.Addr().String(), pass: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: backend})
			r.Out.Host = r.In.Host // It is signed.
		},
		Transport: transport,
		ErrorLog:  log.New(io.Discard, "", 0),
	}}
	server := &http.Server{Handler: http.HandlerFunc(p.serve)}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = server.Close()
		transport.CloseIdleConnections()
	})
	return p
}

// Inject replaces the fault.
func (p *Proxy) Inject(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = fault
}

// Delay makes each request wait that long, as for a distant server.
func (p *Proxy) Delay(latency time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latency = latency
}

// TakeCounts returns the counts since its last call.
func (p *Proxy) TakeCounts() Counts {
	p.mu.Lock()
	defer p.mu.Unlock()
	counts := p.counts
	p.counts = Counts{}
	return counts
}

// AwaitPut returns once another upload has begun. It takes the counts.
func (p *Proxy) AwaitPut(t program.T) {
	t.Helper()
	p.TakeCounts()
	// program.Eventually backs off for longer than an upload takes.
	for deadline := time.Now().Add(time.Minute); p.TakeCounts().Puts == 0; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("no upload has begun within a minute")
		}
	}
}

func (p *Proxy) count(r *http.Request) (serial int, fault Fault, latency time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case r.Method == http.MethodPut:
		p.counts.Puts++
	case r.Method == http.MethodDelete:
		p.counts.Deletes++
	case r.URL.Query().Has("list-type"):
		p.counts.Lists++
	case r.Method == http.MethodGet:
		p.counts.Gets++
	default:
		p.counts.Others++
	}
	p.serial++
	return p.serial, p.fault, p.latency
}

func (p *Proxy) isSilent() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fault == Silent
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	serial, fault, latency := p.count(r)
	time.Sleep(latency)
	switch {
	case fault == Silent:
		for p.isSilent() && r.Context().Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
		panic(http.ErrAbortHandler)
	case fault == Down:
		panic(http.ErrAbortHandler)
	case fault == Flaky && serial%10 == 0:
		p.pass.ServeHTTP(lostAnswer{}, r)
		panic(http.ErrAbortHandler)
	case fault == Flaky && serial%5 == 0:
		http.Error(w, "<Error><Code>SlowDown</Code><Message>Injected by the test.</Message></Error>", http.StatusServiceUnavailable)
	default:
		p.pass.ServeHTTP(countedAnswer{ResponseWriter: w, proxy: p}, r)
	}
}

type lostAnswer struct{}

func (lostAnswer) Header() http.Header         { return http.Header{} }
func (lostAnswer) WriteHeader(int)             {}
func (lostAnswer) Write(p []byte) (int, error) { return len(p), nil }

type countedAnswer struct {
	http.ResponseWriter
	proxy *Proxy
}

func (a countedAnswer) Write(p []byte) (int, error) {
	a.proxy.mu.Lock()
	a.proxy.counts.Sent += int64(len(p))
	a.proxy.mu.Unlock()
	return a.ResponseWriter.Write(p)
}
