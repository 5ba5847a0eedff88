// Package settings holds the rotator's settings, which may change while its parts run.
package settings

import (
	"path"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/logstore/archive"
)

// Settings are never changed once stored. rotator.Options explains each.
type Settings struct {
	// Default is for the namespaces that none of Overrides names.
	Default   Namespace
	Overrides []Namespace

	LimitsUnknown   bool
	KubeletMaxSize  int64
	MonitorInterval time.Duration
	ReaderWait      time.Duration
	ObserveOnly     bool
	// LoudAfter is how long a container must write faster than its LoudRate to be loud.
	LoudAfter time.Duration

	AwaitsPods     bool
	StoragePercent int

	CompressionLevel      int
	QuietCompressionLevel int
	CompressDelay         time.Duration

	NodeMaxSize        int64
	NodeMinFree        int64
	NodeMinFreePercent float64
	NodeMinFreeInodes  int64

	// Archive is nil when that is off for every namespace.
	Archive        *archive.Store
	ArchiveMaxSize int64
}

// Namespace has the settings that can differ between namespaces.
type Namespace struct {
	// Patterns are the globs that choose the namespaces.
	Patterns    []string
	Policy      limits.Policy
	LoudRate    int64
	ArchiveTTL  time.Duration
	MaxSize     int64
	HoldMaxSize int64
}

// For returns a namespace's settings.
func (s *Settings) For(namespace string) Namespace {
	matches := func(pattern string) bool {
		matched, _ := path.Match(pattern, namespace) // A malformed pattern was refused.
		return matched
	}
	for _, override := range s.Overrides {
		if slices.ContainsFunc(override.Patterns, matches) {
			return override
		}
	}
	return s.Default
}

// Archives reports whether a namespace's logs go to the archive.
func (s *Settings) Archives(namespace string) bool {
	return s.Archive != nil && !s.ObserveOnly && s.For(namespace).ArchiveTTL > 0
}

// MinFree returns what must stay free of a filesystem of that size.
func (s *Settings) MinFree(size int64) int64 {
	return max(s.NodeMinFree, int64(float64(size)*s.NodeMinFreePercent/100))
}

// SmallestNamespaceBudget is zero if no namespace has one.
func (s *Settings) SmallestNamespaceBudget() int64 {
	smallest := s.Default.MaxSize
	for _, override := range s.Overrides {
		if override.MaxSize > 0 && (smallest == 0 || override.MaxSize < smallest) {
			smallest = override.MaxSize
		}
	}
	return smallest
}

// Current has the settings in force.
type Current = atomic.Pointer[Settings]
