// Package s3 runs a real S3 server for tests and benchmarks: SeaweedFS, behind a proxy that counts requests and injects faults.
package s3

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/test/program"
)

const (
	// Bucket exists from the start.
	Bucket = "logs"

	loopback = "127.0.0.1"
	// clusterAddress is the first node's, which the pods of every node reach.
	clusterAddress = "10.200.0.1"
)

// Key is a static credential.
type Key struct{ ID, Secret string }

// Admin may do everything, and Writer may neither read nor list. SeaweedFS lets whoever writes delete too.
var (
	Admin  = Key{"admin", "admin-secret"}
	Writer = Key{"writer", "writer-secret"}
)

// Env returns the key as a process's variables.
func (k Key) Env() []string {
	return []string{"AWS_ACCESS_KEY_ID=" + k.ID, "AWS_SECRET_ACCESS_KEY=" + k.Secret}
}

// Use makes it this process's key, for the clients that are made until the test ends.
func (k Key) Use(t program.T) {
	for _, variable := range k.Env() {
		name, value, _ := strings.Cut(variable, "=")
		before := os.Getenv(name)
		program.Must(t, os.Setenv(name, value))
		t.Cleanup(func() { program.Must(t, os.Setenv(name, before)) })
	}
}

// Manifest returns a Secret with the key.
func (k Key) Manifest(namespace, name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s},
  stringData: {AWS_ACCESS_KEY_ID: %s, AWS_SECRET_ACCESS_KEY: %s}}`, namespace, name, k.ID, k.Secret)
}

// Server ends with the test.
type Server struct {
	*Proxy
	// Direct has the Admin key and goes around the proxy, so it is neither counted nor failed.
	Direct *minio.Client

	backend string
}

// Settings returns those for a prefix of the bucket, through the proxy.
func (s *Server) Settings(prefix string) config.Bucket {
	settings := config.DefaultBucket()
	settings.URL, settings.Endpoint = "s3://"+Bucket+"/"+prefix, s.Endpoint
	return settings
}

// WithOwnProxy returns the same server behind another proxy, so that tests can share it.
func (s *Server) WithOwnProxy(t program.T) *Server {
	return &Server{Proxy: startProxy(t, loopback, s.backend), Direct: s.Direct, backend: s.backend}
}

// Keys lists the whole keys that start with a prefix.
func (s *Server) Keys(t program.T, prefix string) (keys []string) {
	t.Helper()
	for object := range s.Direct.ListObjectsIter(context.Background(), Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		program.Must(t, object.Err)
		keys = append(keys, object.Key)
	}
	return keys
}

func weedPath() string {
	cache, _ := os.UserCacheDir() // Without one, the program is reported as absent.
	return filepath.Join(cache, "sweepd", "seaweedfs-4.18", "bin", "weed")
}

// StartOrSkip is Start for the tests of `make test`, which need only Go.
func StartOrSkip(t *testing.T) *Server {
	t.Helper()
	if _, err := os.Stat(weedPath()); err != nil {
		t.Skip("it needs SeaweedFS: run test/s3/install")
	}
	return Start(t)
}

// Start serves on 127.0.0.1. It takes about 20 s to start, so let subtests share one.
func Start(t program.T) *Server {
	t.Helper()
	return start(t, loopback)
}

// StartInCluster serves where the test cluster's pods reach it.
func StartInCluster(t program.T) *Server {
	t.Helper()
	if os.Getenv("CLUSTER_DIR") == "" {
		t.Fatalf("this process is not in the test cluster")
	}
	return start(t, clusterAddress)
}

func start(t program.T, address string) *Server {
	t.Helper()
	backend := startWeed(t)
	direct, err := minio.New(backend, &minio.Options{Creds: credentials.NewStaticV4(Admin.ID, Admin.Secret, ""), Region: "us-east-1"})
	program.Must(t, err)
	ctx := context.Background()
	// After its first write it takes no other until it is 15 s old.
	for range 2 {
		program.Eventually(t, 2*time.Minute, func() error {
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			_ = direct.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}) // An earlier try may have made it.
			_, err := direct.PutObject(ctx, Bucket, "ready", strings.NewReader("yes"), 3, minio.PutObjectOptions{})
			return err
		})
	}
	program.Must(t, direct.RemoveObject(ctx, Bucket, "ready", minio.RemoveObjectOptions{}))
	return &Server{Proxy: startProxy(t, address, backend), Direct: direct, backend: backend}
}

// startWeed returns the address of its S3 port. All its ports are on 127.0.0.1.
func startWeed(t program.T) string {
	t.Helper()
	if _, err := os.Stat(weedPath()); err != nil {
		t.Fatalf("SeaweedFS is absent; run test/s3/install: %v", err)
	}
	dir := t.TempDir()
	identities := fmt.Sprintf(`{"identities": [
  {"name": "admin", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "List", "Write"]},
  {"name": "writer", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Write"]}]}`,
		Admin.ID, Admin.Secret, Writer.ID, Writer.Secret)
	program.Must(t, os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600))

	args := []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=" + loopback, "-ip.bind=" + loopback, "-master.telemetry=false",
		"-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.preStopSeconds=0", "-volume.minFreeSpace=0",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
	}
	ports := freePorts(t, 8)
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
		t.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, ports[2*i+1])) }) // No flag moves it.
	}
	command := exec.Command(weedPath(), args...)
	// It would wait 15 s before it makes a second volume.
	command.Dir, command.Env = dir, []string{"HOME=" + dir, "WEED_MASTER_VOLUME_GROWTH_COPY_1=1"}
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	program.StartCommand(t, command)
	return fmt.Sprintf("%s:%d", loopback, ports[0])
}

func freePorts(t program.T, count int) (ports []int) {
	for range count {
		listener, err := net.Listen("tcp", loopback+":0")
		program.Must(t, err)
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}
