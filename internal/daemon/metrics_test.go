package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/test/program"
)

const podIP = "10.0.0.7"

// scraped is a daemon with series that name a tenant. Its API server lets a token get the path that the token spells.
type scraped struct {
	*testing.T
	*Daemon
	reviews atomic.Int64
	// status replaces the API server's answer, unless it is zero.
	status atomic.Int64
}

func newScraped(t *testing.T) *scraped {
	s := &scraped{T: t, Daemon: New(io.Discard)}
	for _, label := range []string{"namespace", "pod", "reader", "resource"} {
		gauge := promauto.With(s.Registry).NewGaugeVec(prometheus.GaugeOpts{Name: "by_" + label}, []string{label})
		gauge.WithLabelValues("payroll/web").Set(1)
	}
	api := httptest.NewServer(http.HandlerFunc(s.review))
	t.Cleanup(api.Close)
	program.Must(t, s.AuthorizeScrapers(&rest.Config{Host: api.URL, BearerToken: "/metrics"}))
	return s
}

func (s *scraped) review(w http.ResponseWriter, r *http.Request) {
	s.reviews.Add(1)
	var review struct {
		Spec struct{ NonResourceAttributes struct{ Path string } }
	}
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		s.Error(err)
	}
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	switch {
	case s.status.Load() != 0:
		w.WriteHeader(int(s.status.Load()))
	case !strings.HasPrefix(token, "/"):
		w.WriteHeader(http.StatusUnauthorized)
	default:
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"status": {"allowed": %t}}`, token == review.Spec.NonResourceAttributes.Path)
	}
}

// wantAll scrapes, as if the request had come from a sidecar to that address.
func (s *scraped) wantAll(want bool, address, token string) {
	s.Helper()
	ctx := context.WithValue(s.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(address)})
	request, response := httptest.NewRequestWithContext(ctx, http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	request.RemoteAddr = "127.0.0.6:40000"
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	metricsHandler(s.Daemon).ServeHTTP(response, request)
	page := response.Body.String()
	names, authorized := 0, "\n"+authorizedMetric+" 0\n"
	if want {
		names, authorized = 4, "\n"+authorizedMetric+" 1\n"
	}
	if strings.Count(page, "payroll") != names || !strings.Contains(page, authorized) || !strings.Contains(page, "sweepd_build_info") {
		s.Errorf("at %s with the token %q, want %d names and %q:\n%s", address, token, names, authorized, page)
	}
}

func (s *scraped) passTime(elapsed time.Duration) {
	for hash, at := range s.scrapers.allowedAt {
		s.scrapers.allowedAt[hash] = at.Add(-elapsed)
	}
}

func TestOnlyAnAuthorizedScraperGetsSeriesThatNameATenant(t *testing.T) {
	s := newScraped(t)
	s.wantAll(false, podIP, "")
	s.wantAll(false, podIP, "made-up")
	s.wantAll(false, podIP, "/healthz")
	s.wantAll(true, podIP, "/metrics")
	s.wantAll(true, podIP, "/sweepd/metrics")
	s.wantAll(true, "127.0.0.1", "")

	s.scrapers = nil
	s.wantAll(false, podIP, "/metrics")
}

func TestAKnownScraperOutlastsAnOutageButNotItsPermission(t *testing.T) {
	s := newScraped(t)
	s.wantAll(true, podIP, "/metrics")
	s.status.Store(http.StatusServiceUnavailable)
	s.passTime(reviewInterval)
	s.wantAll(true, podIP, "/metrics")
	s.wantAll(false, podIP, "/sweepd/metrics")
	s.passTime(outageGrace)
	s.wantAll(false, podIP, "/metrics")

	s.status.Store(0)
	s.wantAll(true, podIP, "/metrics")
	s.status.Store(http.StatusUnauthorized)
	s.passTime(reviewInterval)
	s.wantAll(false, podIP, "/metrics")
}

func TestUnknownTokensNeitherFloodTheAPIServerNorDisplaceAScraper(t *testing.T) {
	s := newScraped(t)
	s.wantAll(true, podIP, "/sweepd/metrics")
	for i := range 200 {
		s.wantAll(false, podIP, fmt.Sprint("made-up-", i))
	}
	if reviews := s.reviews.Load(); reviews > 100 {
		t.Errorf("the API server was asked %d times", reviews)
	}
	s.passTime(reviewInterval)
	s.wantAll(true, podIP, "/sweepd/metrics")
}
