package daemon

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
)

const (
	// reviewInterval is how long a scraper can outlast its permission.
	reviewInterval = 5 * time.Minute
	// outageGrace is how long a known scraper is still served while the API server gives no answer.
	outageGrace   = time.Hour
	reviewTimeout = 3 * time.Second
)

// scrapePaths are the non-resource URLs on which get authorizes a scraper. The chart grants the first, which
// opens nothing else. The second is what a Prometheus has for Kubernetes' own components.
var scrapePaths = []string{"/sweepd/metrics", "/metrics"}

type tokenHash [sha256.Size]byte

// scrapers asks the API server about bearer tokens. It sends a SelfSubjectAccessReview with the
// scraper's own token, which takes no permission of the program's.
type scrapers struct {
	client *http.Client
	url    string
	log    *slog.Logger
	// unknown keeps callers with made-up tokens from flooding the API server.
	unknown *rate.Limiter

	mu        sync.Mutex
	allowedAt map[tokenHash]time.Time
}

// AuthorizeScrapers lets callers whom that API server authorizes read the series that name tenants. Call it before Run.
func (d *Daemon) AuthorizeScrapers(api *rest.Config) error {
	anonymous := rest.AnonymousClientConfig(api)
	server, _, err := rest.DefaultServerUrlFor(api)
	if err != nil {
		return err
	}
	client, err := rest.HTTPClientFor(anonymous)
	if err != nil {
		return err
	}
	d.scrapers = &scrapers{
		client: client, url: server.JoinPath("apis/authorization.k8s.io/v1/selfsubjectaccessreviews").String(), log: d.Log,
		unknown: rate.NewLimiter(rate.Every(5*time.Second), 10), allowedAt: map[tokenHash]time.Time{},
	}
	return nil
}

func (s *scrapers) allows(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return false
	}
	hash := tokenHash(sha256.Sum256([]byte(token)))
	age, known := s.lookUp(hash)
	if known && age < reviewInterval {
		return true
	}
	if !known && !s.unknown.Allow() {
		return false
	}
	// A caller that hangs up must not pass for an outage.
	allowed, err := s.review(context.WithoutCancel(r.Context()), token)
	if err != nil {
		s.log.Warn("cannot ask the API server whether a scraper is authorized", "err", err)
		return known
	}
	s.record(hash, allowed)
	return allowed
}

func (s *scrapers) lookUp(hash tokenHash) (age time.Duration, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.allowedAt, func(_ tokenHash, at time.Time) bool { return time.Since(at) > outageGrace })
	at, known := s.allowedAt[hash]
	return time.Since(at), known
}

func (s *scrapers) record(hash tokenHash, allowed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if allowed {
		s.allowedAt[hash] = time.Now()
	} else {
		delete(s.allowedAt, hash)
	}
}

func (s *scrapers) review(ctx context.Context, token string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	for _, path := range scrapePaths {
		if allowed, err := s.mayGet(ctx, token, path); allowed || err != nil {
			return allowed, err
		}
	}
	return false, nil
}

func (s *scrapers) mayGet(ctx context.Context, token, path string) (bool, error) {
	const format = `{"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
		"spec": {"nonResourceAttributes": {"verb": "get", "path": %q}}}`
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, strings.NewReader(fmt.Sprintf(format, path)))
	if err != nil {
		return false, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := s.client.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		return false, nil
	case http.StatusCreated:
		var review struct{ Status struct{ Allowed bool } }
		err := json.NewDecoder(response.Body).Decode(&review)
		return review.Status.Allowed, err
	}
	return false, fmt.Errorf("it answered %s", response.Status)
}
