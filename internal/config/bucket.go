package config

import (
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sweepd/sweepd/internal/config/units"
)

// The values of bucket.encryption, as S3 spells them.
const (
	EncryptionS3  = "AES256"
	EncryptionKMS = "aws:kms"
)

// Lengths are checked apart: counted repeats would take 150 KiB in every process.
var (
	bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]+[a-z0-9]$`)
	keyPart    = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.=-]*$`)
)

func isBucketName(text string) bool { return len(text) <= 63 && bucketName.MatchString(text) }

func isKeyPart(text string) bool { return len(text) <= 128 && keyPart.MatchString(text) }

// Bucket keeps logs in an S3 bucket. The agent and the log API take the same keys.
type Bucket struct {
	URL               string         `yaml:"url"`
	Endpoint          string         `yaml:"endpoint"`
	Region            string         `yaml:"region"`
	CAFile            string         `yaml:"caFile"`
	Encryption        string         `yaml:"encryption"`
	KMSKeyID          string         `yaml:"kmsKeyID"`
	Cluster           string         `yaml:"cluster"`
	FlushInterval     units.Duration `yaml:"flushInterval"`
	TTL               units.Duration `yaml:"ttl"`
	ExcludeNamespaces []string       `yaml:"excludeNamespaces"`
}

// DefaultBucket is off.
func DefaultBucket() Bucket { return Bucket{FlushInterval: units.Duration(30 * time.Second)} }

// IsOn reports whether there is a bucket.
func (b Bucket) IsOn() bool { return b.URL != "" }

// Location splits the URL into the bucket's name and the prefix, which has no slash at either end.
func (b Bucket) Location() (name, prefix string) {
	name, prefix, _ = strings.Cut(strings.TrimPrefix(b.URL, "s3://"), "/")
	return name, strings.TrimSuffix(prefix, "/")
}

// Excludes reports whether a namespace's lines must stay on the node.
func (b Bucket) Excludes(namespace string) bool {
	return slices.ContainsFunc(b.ExcludeNamespaces, func(pattern string) bool {
		matched, _ := path.Match(pattern, namespace) // Validation has checked the pattern.
		return matched
	})
}

// Validate returns all that is wrong with the settings, or nil.
func (b Bucket) Validate() error {
	var p problems
	if b.check(&p); len(p) > 0 {
		return &Error{Problems: p}
	}
	return nil
}

func (b Bucket) check(p *problems) {
	p.require(!b.IsOn() || b.hasGoodURL(), "bucket.url",
		"must be like s3://NAME or s3://NAME/PREFIX, with a bucket's name in lower case, and letters, digits and _ . = - in the prefix")
	p.require(b.Endpoint == "" || isServerURL(b.Endpoint), "bucket.endpoint", "must be a server's address with no path or password, such as https://s3.example.com")
	p.require(b.Region == "" || isKeyPart(b.Region), "bucket.region", fmt.Sprintf("%q is not a region, such as eu-west-1", b.Region))
	p.require(b.CAFile == "" || filepath.IsAbs(b.CAFile), "bucket.caFile", "must be an absolute path")
	p.require(slices.Contains([]string{"", EncryptionS3, EncryptionKMS}, b.Encryption), "bucket.encryption", "must be AES256, aws:kms, or empty for the bucket's default")
	p.require(b.KMSKeyID == "" || b.Encryption == EncryptionKMS, "bucket.kmsKeyID", "needs bucket.encryption to be aws:kms")
	p.require(b.Cluster == "" || isKeyPart(b.Cluster), "bucket.cluster", "must be a name of letters, digits and _ . = -")
	p.require(b.FlushInterval.Std() >= time.Second && b.FlushInterval.Std() <= time.Hour, "bucket.flushInterval", "must be from 1s to 1h")
	p.require(b.TTL == 0 || b.TTL.Std() >= time.Second, "bucket.ttl", "must be 1s or more, or 0s to keep logs for ever")
	requireNamespacePatterns(p, "bucket.excludeNamespaces", b.ExcludeNamespaces)
}

func (b Bucket) hasGoodURL() bool {
	const longestPrefix = 400 // A key may have 1,024 bytes.
	name, prefix := b.Location()
	isBad := func(part string) bool { return !isKeyPart(part) }
	goodPrefix := prefix == "" || len(prefix) <= longestPrefix && !slices.ContainsFunc(strings.Split(prefix, "/"), isBad)
	return strings.HasPrefix(b.URL, "s3://") && isBucketName(name) && goodPrefix
}

func isServerURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return false
	}
	return u.Host != "" && strings.TrimSuffix(text, "/") == u.Scheme+"://"+u.Host
}
