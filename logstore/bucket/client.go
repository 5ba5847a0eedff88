// Package bucket owns what sweepd stores in an S3 bucket: the keys, the format of a pack, and the requests.
package bucket

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/encrypt"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/version"
)

const (
	// IdentityNamespace is the namespace whose UID identifies a cluster, unless bucket.cluster is set.
	IdentityNamespace = "kube-system"

	layoutVersion = "v1"
	awsEndpoint   = "https://s3.amazonaws.com"
	// attempts is how often one call tries, within about a second.
	attempts        = 3
	identityTimeout = 10 * time.Second
)

// Client reaches one cluster's objects. Every key is relative to PREFIX/v1/CLUSTER/. It is safe for concurrent use.
type Client struct {
	s3         *minio.Core
	transport  *http.Transport
	name, root string
	encryption encrypt.ServerSide
}

// Object is an entry of a listing.
type Object struct {
	Key      string
	Size     int64
	Modified time.Time
}

// New returns a client. It makes no request.
func New(settings config.Bucket, cluster string) (*Client, error) {
	if cluster == "" || strings.Contains(cluster, "/") {
		return nil, fmt.Errorf("%q is not the identity of a cluster", cluster)
	}
	endpoint, err := url.Parse(cmp.Or(settings.Endpoint, awsEndpoint))
	if err != nil {
		return nil, fmt.Errorf("bucket.endpoint: %w", err)
	}
	trustPublicCAs()
	name, prefix := settings.Location()
	c := &Client{name: name, root: path.Join(prefix, layoutVersion, cluster) + "/"}
	if c.transport, err = newTransport(settings.CAFile); err != nil {
		return nil, fmt.Errorf("bucket.caFile: %w", err)
	}
	switch settings.Encryption {
	case config.EncryptionS3:
		c.encryption = encrypt.NewSSE()
	case config.EncryptionKMS:
		if c.encryption, err = encrypt.NewSSEKMS(settings.KMSKeyID, nil); err != nil {
			return nil, fmt.Errorf("bucket.kmsKeyID: %w", err)
		}
	}
	region := Region(settings)
	c.s3, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds: newCredentials(region), Secure: endpoint.Scheme == "https", Transport: c.transport, Region: region, MaxRetries: attempts,
	})
	if err != nil {
		return nil, fmt.Errorf("bucket.endpoint: %w", err)
	}
	c.s3.SetAppInfo("sweepd", version.String())
	return c, nil
}

// Region returns the region that requests are signed for. Asking the bucket for it would take a permission more.
func Region(settings config.Bucket) string {
	return cmp.Or(settings.Region, os.Getenv("AWS_REGION"), "us-east-1")
}

// newCredentials takes static keys, or else the pod's identity: IRSA, EKS Pod Identity or the node's role.
func newCredentials(region string) *credentials.Credentials {
	// A Secret that was made from a file often ends with a line break.
	variable := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
	if id, secret := variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"); id != "" || secret != "" {
		return credentials.NewStaticV4(id, secret, variable("AWS_SESSION_TOKEN"))
	}
	return credentials.New(&podIdentity{credentials.IAM{Region: region, Client: &http.Client{Timeout: identityTimeout}}})
}

// ErrNoCredentials means that there are no static keys, and that the pod's identity gave none.
var ErrNoCredentials = errors.New("AWS_ACCESS_KEY_ID is not set, and the pod's own identity gives no key")

// podIdentity keeps its failures from being taken for the bucket's.
type podIdentity struct{ credentials.IAM }

func (p *podIdentity) RetrieveWithCredContext(with *credentials.CredContext) (credentials.Value, error) {
	value, err := p.IAM.RetrieveWithCredContext(with)
	if err != nil {
		return value, fmt.Errorf("%w: %w", ErrNoCredentials, err)
	}
	return value, nil
}

// trustPublicCAs is for the image, which has no certificates. A system's own still come first.
var trustPublicCAs = sync.OnceFunc(func() {
	roots := x509.NewCertPool()
	for root := range bundle.Roots() {
		if certificate, err := x509.ParseCertificate(root.Certificate); err == nil {
			roots.AddCertWithConstraint(certificate, root.Constraint)
		}
	}
	x509.SetFallbackRoots(roots)
})

func newTransport(caFile string) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(true)
	if err != nil || caFile == "" {
		return transport, err
	}
	certificates, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("%s has no certificate in PEM form", caFile)
	}
	return transport, nil
}

// Close closes the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// URL returns a key's full name, for messages.
func (c *Client) URL(key string) string { return "s3://" + c.name + "/" + c.root + key }

// Code returns S3's name for the cause of an error, such as AccessDenied, or "".
func Code(err error) string {
	response, _ := errors.AsType[minio.ErrorResponse](err)
	return response.Code
}

// RegionOf returns the bucket's region, if an error tells it.
func RegionOf(err error) string {
	response, _ := errors.AsType[minio.ErrorResponse](err)
	return response.Region
}

func (c *Client) failure(verb, key string, err error) error {
	switch {
	case err == nil:
		return nil
	case Code(err) == minio.NoSuchKey:
		err = fs.ErrNotExist
	}
	return &fs.PathError{Op: verb, Path: c.URL(key), Err: err}
}

// Put stores an object in one request. It tries again only if content is an io.Seeker.
func (c *Client) Put(ctx context.Context, key string, content io.Reader, size int64) error {
	options := minio.PutObjectOptions{DisableMultipart: true, ServerSideEncryption: c.encryption}
	_, err := c.s3.Client.PutObject(ctx, c.name, c.root+key, content, size, options)
	return c.failure("put", key, err)
}

// Get opens a range of an object. It gives fewer bytes if the object ends before the range does.
func (c *Client) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if offset < 0 || length <= 0 {
		return nil, c.failure("get", key, fs.ErrInvalid)
	}
	options.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	body, _, header, err := c.s3.GetObject(ctx, c.name, c.root+key, options)
	if err != nil {
		return nil, c.failure("get", key, err)
	}
	if offset > 0 && header.Get("Content-Range") == "" {
		return nil, errors.Join(c.failure("get", key, errIgnoresRange), body.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(body, length), body}, nil
}

var errIgnoresRange = errors.New("the server ignores the Range header")

// Tail returns an object's last bytes, and its size.
func (c *Client) Tail(ctx context.Context, key string, length int64) (tail []byte, size int64, err error) {
	var options minio.GetObjectOptions
	options.Set("Range", fmt.Sprintf("bytes=-%d", length))
	body, info, header, err := c.s3.GetObject(ctx, c.name, c.root+key, options)
	if Code(err) == minio.InvalidRange {
		return nil, 0, nil // It is empty.
	} else if err != nil {
		return nil, 0, c.failure("get", key, err)
	}
	defer body.Close()
	size = info.Size
	if _, total, isRange := strings.Cut(header.Get("Content-Range"), "/"); isRange {
		size, err = strconv.ParseInt(total, 10, 64)
	}
	if err != nil || info.Size < 0 || info.Size != min(length, size) {
		return nil, 0, c.failure("get", key, errIgnoresRange)
	}
	tail = make([]byte, info.Size)
	_, err = io.ReadFull(body, tail)
	return tail, size, c.failure("get", key, err)
}

// List yields the objects below a prefix in the order of their keys, from the first after a key, which may be "". An error ends it.
func (c *Client) List(ctx context.Context, prefix, after string) iter.Seq2[Object, error] {
	options := minio.ListObjectsOptions{Recursive: true}
	if after != "" {
		options.StartAfter = c.root + after
	}
	return c.list(ctx, prefix, options)
}

// Folders returns the names that follow a prefix, which ends with a slash, up to the next slash.
func (c *Client) Folders(ctx context.Context, prefix string) (names []string, err error) {
	for object, err := range c.list(ctx, prefix, minio.ListObjectsOptions{}) {
		if err != nil {
			return nil, err
		}
		if name, isFolder := strings.CutSuffix(strings.TrimPrefix(object.Key, prefix), "/"); isFolder {
			names = append(names, name)
		}
	}
	return names, nil
}

func (c *Client) list(ctx context.Context, prefix string, options minio.ListObjectsOptions) iter.Seq2[Object, error] {
	options.Prefix = c.root + prefix
	return func(yield func(Object, error) bool) {
		for entry := range c.s3.ListObjectsIter(ctx, c.name, options) {
			if entry.Err != nil {
				yield(Object{}, c.failure("list", prefix, entry.Err))
				return
			}
			key, isOurs := strings.CutPrefix(entry.Key, c.root)
			if isOurs && !yield(Object{Key: key, Size: entry.Size, Modified: entry.LastModified}, nil) {
				return
			}
		}
		if ctx.Err() != nil {
			yield(Object{}, c.failure("list", prefix, ctx.Err())) // The library ends a cancelled listing as if it were whole.
		}
	}
}

// Delete removes an object, which need not exist.
func (c *Client) Delete(ctx context.Context, key string) error {
	if !fs.ValidPath(key) {
		return c.failure("delete", key, fs.ErrInvalid) // Some stores resolve "..".
	}
	return c.failure("delete", key, c.s3.RemoveObject(ctx, c.name, c.root+key, minio.RemoveObjectOptions{}))
}
