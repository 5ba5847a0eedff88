package web

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"strings"
	"sync/atomic"
)

// contentPolicy lets the page load only its own files, and makes every way from a string to markup throw.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// guard keeps out other users of the computer, and other sites in the browser.
// It uses no cookie, since a browser sends those to every port of a host.
type guard struct {
	host string
	// launchToken shows in a terminal and in a list of processes, so it is good only for one exchange for token.
	launchToken, token string
	launched           atomic.Bool
}

func newGuard(address string) *guard {
	host := strings.TrimSuffix(address, ":80") // As a browser writes it.
	return &guard{host: host, launchToken: rand.Text(), token: rand.Text()}
}

// checkHost stops a site that has pointed its own name at 127.0.0.1.
func (g *guard) checkHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cache-Control", "no-store")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		if r.Host != g.host {
			http.Error(w, "This page is served only as http://"+g.host, http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (g *guard) checkToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !carries(r, g.token) {
			const advice = "Run kubectl sweepd ui and open the URL that it prints. This page will then go on by itself."
			http.Error(w, "This browser is not connected to your plugin. "+advice, http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

type login struct {
	Token string `json:"token"`
}

func (g *guard) logIn(w http.ResponseWriter, r *http.Request) {
	switch {
	case !carries(r, g.launchToken):
		http.Error(w, "This URL is from another run of kubectl sweepd ui. Open the one that it printed last.", http.StatusUnauthorized)
	case g.launched.Swap(true):
		http.Error(w, "This URL has been used, and works only once. End kubectl sweepd ui and run it again.", http.StatusUnauthorized)
	default:
		writeJSON(w, login{Token: g.token})
	}
}

func carries(r *http.Request, token string) bool {
	return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) == 1
}
