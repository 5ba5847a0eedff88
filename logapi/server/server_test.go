package server

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/test/program"
)

func TestTheShutdownDelayPassesBeforeTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stopping, stop := context.WithCancel(t.Context())
		ctx, cancel := withDelay(stopping, 10*time.Second)
		defer cancel()
		time.Sleep(time.Minute)
		stopped := time.Now()
		stop()
		<-ctx.Done()
		if waited := time.Since(stopped); waited != 10*time.Second {
			t.Errorf("it ended after %s", waited)
		}
	})
}

func TestAStoppingReplicaAnswersButKeepsNoConnection(t *testing.T) {
	pair, err := logapi.NewCertificate("logapi")
	program.Must(t, err)
	own := &certificate{}
	own.current.Store(&pair)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	program.Must(t, err)
	stopping, stop := context.WithCancel(t.Context())
	ctx, end := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- serve(ctx, stopping, newServer(own, http.HandlerFunc(discovery), slog.New(slog.DiscardHandler)), listener)
	}()

	stop()
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	program.Eventually(t, time.Minute, func() error {
		response, err := client.Get("https://" + listener.Addr().String())
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if !response.Close || response.StatusCode != http.StatusOK {
			return logapi.Errorf(response.StatusCode, "%s, and the connection closes: %t", response.Status, response.Close)
		}
		return nil
	})
	end()
	program.Must(t, <-ended)
}
