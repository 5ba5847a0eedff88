package main

import (
	"context"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/s3"
)

func (h *host) useBucket(key s3.Key, endpoint, more string) {
	h.env = key.Env()
	h.configure(fmt.Sprintf("containerLogMaxSize: 64Ki\ncontainerLogMaxFiles: 5\ncontainerLogMaxTotalSize: 100Mi\ncontainerLogCompressDelay: 0s\n"+
		"bucket: {endpoint: %q, cluster: test, flushInterval: 1s, %s}", endpoint, more))
}

func TestKillsAndAFlakyBucketLoseAndRepeatNothing(t *testing.T) {
	h := newHost(t, "")
	server := s3.StartOrSkip(t)
	server.Inject(s3.Flaky)
	server.Delay(100 * time.Millisecond) // So that kills find uploads under way.
	h.useBucket(s3.Writer, server.Endpoint, "url: s3://logs/kills")
	c := h.runtime.Run(embedded.Spec{Pod: "web"})
	ctx, stop := context.WithCancel(t.Context())
	var printing sync.WaitGroup
	defer printing.Wait()
	defer stop()
	printing.Go(func() {
		for ctx.Err() == nil {
			c.Print(4 << 10)
			time.Sleep(10 * time.Millisecond)
		}
	})

	for i := range 20 {
		agent, _ := h.start("agent")
		agent.Log.Await(t, "looking after the logs")
		if i%2 == 1 {
			server.AwaitPut(t)
		}
		time.Sleep(rand.N(300 * time.Millisecond))
		agent.Stop(syscall.SIGKILL)
	}
	agent := h.agent("")
	agent.AwaitMetric(1, "sweepd_bucket_uploaded_packs_total")
	stop()
	printing.Wait()
	last := c.Print(100)
	agent.Stop(syscall.SIGTERM)
	packs, err := server.Packs("kills/v1/test/")
	program.Must(t, err)
	program.Must(t, packs.Whole("web", last))
}

func TestABucketThatNeverAnswersDelaysNeitherRotationNorTheExit(t *testing.T) {
	h := newHost(t, "")
	asked, done := make(chan struct{}), make(chan struct{})
	noteAsked := sync.OnceFunc(func() { close(asked) })
	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		noteAsked()
		<-done
	}))
	defer silent.Close()
	defer close(done)
	h.useBucket(s3.Writer, silent.URL, "url: s3://logs")
	c := h.runtime.Run(embedded.Spec{Pod: "web"})
	c.Print(100)
	agent := h.agent("")
	<-asked
	h.fill(c, 3)
	agent.Signal(syscall.SIGTERM)
	h.fill(c, 1)
	agent.Log.Await(t, "stopping with lines that are not in the bucket")
	if status := agent.Wait(); status != 0 {
		t.Errorf("exit status %d", status)
	}
}

func TestTheDoctorNamesWhatIsWrongWithABucket(t *testing.T) {
	h := newHost(t, "")
	server := s3.StartOrSkip(t)
	// SeaweedFS has no regions, and here no TLS. This one takes only what is encrypted and signed for eu-west-1.
	strict := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/"):
			http.Error(w, "<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-west-1</Region></Error>", http.StatusBadRequest)
		case r.Method != http.MethodPut || r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id") != "key-1":
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
		}
	}))
	defer strict.Close()
	ca := h.dir + "/ca.crt"
	program.Must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: strict.Certificate().Raw}), 0o600))
	down := server.WithOwnProxy(t)
	down.Inject(s3.Down)

	const url = "url: s3://logs"
	for _, c := range []struct {
		key                      s3.Key
		endpoint, settings, want string
		status                   int
	}{
		{s3.Admin, server.Endpoint, url, "can also read and list and delete", 0},
		{s3.Writer, server.Endpoint, url, "can also delete", 0},
		{s3.Writer, server.Endpoint, "url: s3://absent", "bucket.url", 1},
		{s3.Key{ID: "nobody", Secret: "secret"}, server.Endpoint, url, "does not know the access key", 1},
		{s3.Key{ID: s3.Writer.ID, Secret: "wrong"}, server.Endpoint, url, "The secret key is wrong", 1},
		{s3.Writer, down.Endpoint, url, "Check bucket.endpoint", 1},
		{s3.Writer, server.Endpoint, "url: https://logs.example.com", "must be like s3://NAME", 1},
		{s3.Writer, strict.URL, url, "certificate is not trusted", 1},
		{s3.Writer, strict.URL, url + ", caFile: " + h.config, "no certificate in PEM form", 1},
		{s3.Writer, strict.URL, url + ", caFile: " + ca, "Set bucket.region to eu-west-1", 1},
		{s3.Writer, strict.URL, url + ", region: eu-west-1, caFile: " + ca, "Allow s3:PutObject on s3://logs/v1/test/*", 1},
		{s3.Writer, strict.URL, url + ", region: eu-west-1, encryption: 'aws:kms', kmsKeyID: key-1, caFile: " + ca, "can neither read, list nor delete", 0},
	} {
		h.useBucket(c.key, c.endpoint, c.settings)
		if table, _ := h.run(c.status, "doctor"); !strings.Contains(table, c.want) {
			t.Errorf("with %s, no %q in:\n%s", c.settings, c.want, table)
		}
	}
}
