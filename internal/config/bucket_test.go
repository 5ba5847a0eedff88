package config

import (
	"strings"
	"testing"
)

func TestABadBucketSettingIsNamed(t *testing.T) {
	good := DefaultBucket()
	good.URL, good.Endpoint, good.Cluster = "s3://"+strings.Repeat("a", 63)+"/team=1/logs/", "https://s3.example.com:9000/", strings.Repeat("c", 128)
	if err := good.Validate(); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		setting string
		change  func(*Bucket)
	}{
		{"url", func(b *Bucket) { b.URL = "logs" }},
		{"url", func(b *Bucket) { b.URL = "s3://ab" }},
		{"url", func(b *Bucket) { b.URL = "s3://" + strings.Repeat("a", 64) }},
		{"url", func(b *Bucket) { b.URL = "s3://logs/a/../b" }},
		{"url", func(b *Bucket) { b.URL = "s3://logs/a//b" }},
		{"endpoint", func(b *Bucket) { b.Endpoint = "s3.example.com" }},
		{"endpoint", func(b *Bucket) { b.Endpoint = "https://user:secret@s3.example.com" }},
		{"region", func(b *Bucket) { b.Region = "EU (Ireland)" }},
		{"caFile", func(b *Bucket) { b.CAFile = "ca.crt" }},
		{"encryption", func(b *Bucket) { b.Encryption = "kms" }},
		{"kmsKeyID", func(b *Bucket) { b.KMSKeyID = "key-1" }},
		{"cluster", func(b *Bucket) { b.Cluster = "a/b" }},
		{"cluster", func(b *Bucket) { b.Cluster += "c" }},
		{"flushInterval", func(b *Bucket) { b.FlushInterval = 0 }},
		{"ttl", func(b *Bucket) { b.TTL = 1 }},
		{"excludeNamespaces", func(b *Bucket) { b.ExcludeNamespaces = []string{"team-["} }},
	} {
		bad := good
		c.change(&bad)
		if err := bad.Validate(); err == nil || !strings.Contains(err.Error(), "bucket."+c.setting) {
			t.Errorf("%+v: got %v, want an error that names %s", bad, err, c.setting)
		}
	}
}
