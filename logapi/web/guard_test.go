package web_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/sample"
)

const secret = "hunter2"

func nodeWithSecret(t *testing.T) *sample.Node {
	node := sample.NewNode(t)
	node.Run(sample.Pod{Namespace: "default", Name: "vault", History: []sample.Line{{Time: time.Now(), Text: secret}}})
	return node
}

func (v visitor) isRefused(status int, method, path, host string) {
	v.Helper()
	if got := v.send(method, path, host); got.status != status || strings.Contains(got.body, secret) {
		v.Errorf("%s %s with the Host %q: got %d %.200q, want %d", method, path, host, got.status, got.body, status)
	}
}

const secretPath = "/api/lines?ns=default&limit=10&span=0"

func TestAnotherHostIsRefused(t *testing.T) {
	v := logIn(t, nodeWithSecret(t))
	if got := v.send(http.MethodGet, secretPath, ""); !strings.Contains(got.body, secret) {
		t.Fatalf("its own Host is refused too: %+v", got)
	}
	port := v.origin[strings.LastIndex(v.origin, ":"):]
	for _, host := range []string{"logs.example" + port, "localhost" + port, "127.0.0.1", "127.0.0.1.example" + port, "127.0.0.1" + port + "0"} {
		v.isRefused(http.StatusMisdirectedRequest, http.MethodGet, secretPath, host)
		v.isRefused(http.StatusMisdirectedRequest, http.MethodGet, "/", host)
	}
}

func TestEveryRouteNeedsTheToken(t *testing.T) {
	v := logIn(t, nodeWithSecret(t))
	for _, v.token = range []string{"", v.launchToken, v.token[1:], logIn(t, nodeWithSecret(t)).token} {
		for _, route := range []string{"session", "namespaces", "pods", "lines", "line", "counts", "tail"} {
			v.isRefused(http.StatusUnauthorized, http.MethodGet, "/api/"+route+"?ns=default&limit=10&span=0", "")
		}
		v.isRefused(http.StatusUnauthorized, http.MethodPost, "/api/downloads?ns=default&format=text", "")
	}
}

func TestTheLaunchTokenWorksOnce(t *testing.T) {
	v := arrive(t, nodeWithSecret(t))
	v.isRefused(http.StatusUnauthorized, http.MethodPost, "/api/login", "")
	v.token = v.launchToken
	v.isRefused(http.StatusUnauthorized, http.MethodGet, secretPath, "")
	token := decode[struct{ Token string }](v, http.MethodPost, "/api/login").Token
	if again := v.send(http.MethodPost, "/api/login", ""); again.status != http.StatusUnauthorized || strings.Contains(again.body, token) {
		t.Errorf("a used token got %+v", again)
	}
}

func TestADownloadsPathWorksOnce(t *testing.T) {
	v := logIn(t, nodeWithSecret(t))
	path := decode[struct{ Path string }](v, http.MethodPost, "/api/downloads?ns=default&format=text").Path
	v.token = ""
	v.isRefused(http.StatusUnauthorized, http.MethodGet, path+"A", "")
	if got := v.send(http.MethodGet, path, ""); !strings.HasSuffix(got.body, " default/vault/main "+secret+"\n") {
		t.Errorf("got %+v", got)
	}
	v.isRefused(http.StatusUnauthorized, http.MethodGet, path, "")
}

func TestNoRouteReachesAnythingButLogs(t *testing.T) {
	v := logIn(t, nodeWithSecret(t))
	for _, path := range []string{"/api/v1/namespaces/default/secrets", "/apis/apps/v1", "/api/secrets", "/debug/pprof/", "/server.go", "/..%2fserver.go"} {
		if got := v.send(http.MethodGet, path, ""); got.status != http.StatusNotFound && got.status != http.StatusBadRequest {
			t.Errorf("%s: got %d %.200q", path, got.status, got.body)
		}
	}
	v.isRefused(http.StatusMethodNotAllowed, http.MethodDelete, "/api/pods?ns=default", "")
	// A name is part of a path at the API server.
	for _, query := range []string{"ns=../../../api/v1/secrets", "ns=default&pod=a/../b", "ns=default&workload=job/..", "ns="} {
		v.isRefused(http.StatusBadRequest, http.MethodGet, "/api/pods?"+query, "")
	}
}

func TestThePageMayLoadOnlyItsOwnFiles(t *testing.T) {
	got := arrive(t, nodeWithSecret(t)).send(http.MethodGet, "/", "")
	policy := got.header.Get("Content-Security-Policy")
	if !strings.Contains(got.body, "<title>sweepd") || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("got %d with the policy %q", got.status, policy)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	v := logIn(t, nodeWithSecret(t))
	for path, message := range map[string]string{
		secretPath + "&before=yesterday":                                      "does not name a line",
		secretPath + "&since=noon":                                            `since: "noon" is not a time`,
		secretPath + "&since=2026-01-02T00:00:00Z&until=2026-01-01T00:00:00Z": "ends before it starts",
		"/api/lines?ns=default&limit=1000000&span=0":                          "limit must be a number from 1 to 5000",
		"/api/counts?ns=default&until=2026-01-01T00:00:00Z&step=1&start=0":    "too many steps",
		"/api/tail?ns=default&selector=a%3D%3D%3Db":                           "the selector",
	} {
		if got := v.send(http.MethodGet, path, ""); got.status != http.StatusBadRequest || !strings.Contains(got.body, message) {
			t.Errorf("%s: got %d %q, want %q", path, got.status, got.body, message)
		}
	}
}
