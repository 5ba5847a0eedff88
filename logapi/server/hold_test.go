package server

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"

	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/test/program"
)

// serveWithoutNodes returns a way to read through the log API's routes, in a cluster that has no node left.
func (s *scene) serveWithoutNodes() func(logapi.Request) (lines, messages string) {
	noNodes, err := newDirectory(nil)
	program.Must(s, err)
	anyone := authenticator.RequestFunc(func(*http.Request) (*authenticator.Response, bool, error) {
		return &authenticator.Response{User: &user.DefaultInfo{Name: "user"}}, true, nil
	})
	server := httptest.NewServer(routes(anyone, func() error { return nil }, &handlers{
		access:    access{authorizer: authorizerfactory.NewAlwaysAllowAuthorizer()},
		directory: noNodes, history: &nodeHistory{}, streams: logapi.NewQuota(30), storage: s.storage,
	}))
	s.Cleanup(server.Close)
	return func(request logapi.Request) (lines, messages string) {
		response, err := server.Client().Get(server.URL + logapi.Read.Path(request.Namespace) + "?" + request.Values().Encode())
		program.Must(s, err)
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			s.Fatal(logapi.ReadError(response))
		}
		lines, messages, err = decodeWords(response.Body, request.Filter)
		program.Must(s, err)
		return lines, messages
	}
}

func testAHoldOutlastsItsNodeAndTheTTL(s *scene) {
	const ttl = 24 * time.Hour
	s.rotations, s.records, s.began, s.ago = nil, 0, time.Now().Add(-3*ttl).UTC(), 3*ttl-time.Hour
	s.write(0, "a", "b")
	s.write(0, "c", "d", "e")
	s.write(0, "f", "g")
	s.upload(0, 2, 1)
	s.keep, s.until = bucket.Keep{Hold: true}, time.Now().Add(ttl)
	s.upload(0, 1, 1)
	s.keep, s.until, s.ago = bucket.Keep{}, time.Time{}, 0
	s.upload(2, 3, 1)

	settings := s.storage.settings
	settings.TTL = units.Duration(ttl)
	s.storage = newStorage(bucket.NewStore(s.client, ttl, slog.New(slog.DiscardHandler)), settings, 30)
	program.Must(s, s.storage.Maintain(s.Context()))
	if found := s.find(logapi.Selection{Namespace: "ns"}, time.Time{}); len(found.Pods) != 1 || !found.Pods[0].Containers[0].Runs[0].Oldest.Equal(s.began) {
		s.Errorf("found %+v", found.Pods)
	}
	read := s.serveWithoutNodes()
	for _, test := range []struct {
		request logapi.Request
		want    string
		hasGap  bool
	}{
		{everyLine, "a b f g", true},
		{s.window(0, 1), "a b", false},
		{s.window(3, 4), "", true},
	} {
		lines, messages := read(test.request)
		if lines != test.want || strings.Contains(messages, "gap in run 0") != test.hasGap {
			s.Errorf("%+v: got %q, %q", test.request.Filter, lines, messages)
		}
	}
}
