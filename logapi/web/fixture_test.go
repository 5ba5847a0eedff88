package web_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/sample"
)

// visitor calls the server as the page does.
type visitor struct {
	*testing.T
	origin, launchToken, token string
}

func arrive(t *testing.T, node *sample.Node) visitor { return arriveAt(t, node, node) }
func logIn(t *testing.T, node *sample.Node) visitor  { return logInTo(t, node, node) }

func arriveAt(t *testing.T, node *sample.Node, source logapi.Source) visitor {
	address, _ := node.Serve(t, source, "default")
	origin, launchToken, _ := strings.Cut(address, "/#token=")
	return visitor{T: t, origin: origin, launchToken: launchToken}
}

func logInTo(t *testing.T, node *sample.Node, source logapi.Source) visitor {
	v := arriveAt(t, node, source)
	v.token = v.launchToken
	v.token = decode[struct{ Token string }](v, http.MethodPost, "/api/login").Token
	return v
}

type answer struct {
	status int
	header http.Header
	body   string
}

// send uses the server's own Host unless one is given.
func (v visitor) send(method, path, host string) answer {
	v.Helper()
	request, err := http.NewRequestWithContext(v.Context(), method, v.origin+path, nil)
	program.Must(v, err)
	if request.Host = host; v.token != "" {
		request.Header.Set("Authorization", "Bearer "+v.token)
	}
	response, err := http.DefaultClient.Do(request)
	program.Must(v, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	program.Must(v, err)
	return answer{status: response.StatusCode, header: response.Header, body: string(body)}
}

func decode[Value any](v visitor, method, path string) (value Value) {
	v.Helper()
	got := v.send(method, path, "")
	if got.status != http.StatusOK {
		v.Fatalf("%s: %d %s", path, got.status, got.body)
	}
	program.Must(v, json.Unmarshal([]byte(got.body), &value))
	return value
}

type part struct {
	Text, Colour string
	Mark         bool
}

type row struct {
	Key, Pod string
	Parts    []part
}

func (r row) text() (text string) {
	for _, p := range r.Parts {
		text += p.Text
	}
	return text
}

type page struct {
	Lines []row
	More  bool
}

func (v visitor) lines(query string) page {
	v.Helper()
	return decode[page](v, http.MethodGet, "/api/lines?ns=default&"+query)
}

type details struct {
	Parts      []part
	ContextKey string
	Fields     []struct{ Name, Only, Without string }
}

func (v visitor) unfold(line row, query string) details {
	v.Helper()
	return decode[details](v, http.MethodGet, "/api/line?ns=default&"+url.Values{"pod": {line.Pod}, "key": {line.Key}, "q": {query}}.Encode())
}
