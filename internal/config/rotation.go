package config

import (
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/sweepd/sweepd/internal/config/limits"
)

// Rotation is what the rotator works by: the settings, with the kubelet's limits where they name none.
// Each field means what the setting of its name does, and an optional limit of zero is none.
type Rotation struct {
	// NamespaceLimits are for the namespaces that none of NamespaceOverrides names.
	NamespaceLimits
	NamespaceOverrides []NamespaceLimits

	PodLogsDir              string
	Workers                 int
	MonitorInterval         time.Duration
	ReaderWait              time.Duration
	CatchUp, TrackReaders   bool
	ObserveOnly             bool
	EphemeralStoragePercent int
	// LoudAfter is how long a container must write faster than its LoudRate to be loud.
	LoudAfter time.Duration

	CompressionLevel int
	// QuietCompressionLevel, if set, takes the place of a CompressionLevel above zero while the node logs little.
	QuietCompressionLevel int
	CompressDelay         time.Duration

	NodeMaxSize int64
	NodeMinFree Threshold
	// AutoMinFree says that nodeLogMinFree is auto, which means Eviction.
	AutoMinFree    bool
	ArchiveDir     string
	ArchiveMaxSize int64
	Bucket         Bucket

	// The agent sets the rest, from what it has learnt of the node.

	// Eviction lies just above the thresholds at which the kubelet evicts pods.
	Eviction Floor
	// KubeletMaxSize is the size at which the node's kubelet rotates, or zero if that is not known.
	KubeletMaxSize int64
	// LimitsUnknown says that MaxSize and MaxFiles are provisional. Files are rotated by them, but none is dropped for them.
	LimitsUnknown bool
	// AwaitsPods says that the pods will be told. Until then, but for 10 s at most, no container's own limits drop anything.
	AwaitsPods bool
}

// Floor is what is to stay free of the logs' filesystem.
type Floor struct {
	Bytes  Threshold
	Inodes int64
	// SharesImages is true if the images are on it too. The unused ones then count as free.
	SharesImages bool
}

// NamespaceLimits are the settings that can differ between namespaces.
type NamespaceLimits struct {
	// Namespaces are the names or globs of an override.
	Namespaces []string
	limits.Limits
	MaxSizeCeiling  int64
	MaxFilesCeiling int
	// LoudRate is in bytes a second.
	LoudRate             int64
	ArchiveTTL           time.Duration
	NamespaceMaxSize     int64
	NamespaceHoldMaxSize int64
}

// Resolve returns the rotator's settings, given the kubelet's limits.
func (a Agent) Resolve(kubelet LogLimits) Rotation {
	r := Rotation{
		NamespaceLimits:         NamespaceOverride{}.resolve(a, kubelet),
		PodLogsDir:              filepath.Clean(a.PodLogsDir),
		Workers:                 a.ContainerLogMaxWorkers,
		MonitorInterval:         a.ContainerLogMonitorInterval.Std(),
		ReaderWait:              a.ContainerLogReaderWait.Std(),
		CatchUp:                 a.ContainerLogCatchUp,
		TrackReaders:            a.TrackReaders,
		ObserveOnly:             a.ObserveOnly,
		EphemeralStoragePercent: a.EphemeralStorageLogPercent,
		LoudAfter:               30 * time.Second,
		CompressDelay:           a.ContainerLogCompressDelay.Std(),
		NodeMaxSize:             int64(a.NodeLogMaxSize),
		NodeMinFree:             Threshold{Amount: int64(a.NodeLogMinFree.Size), Percent: a.NodeLogMinFree.Percent},
		AutoMinFree:             a.NodeLogMinFree.Auto,
		ArchiveDir:              a.Archive.Dir,
		ArchiveMaxSize:          int64(a.Archive.MaxSize),
		Bucket:                  a.Bucket,
	}
	r.CompressionLevel, r.QuietCompressionLevel = a.CompressionLevels()
	for _, override := range a.NamespaceOverrides {
		r.NamespaceOverrides = append(r.NamespaceOverrides, override.resolve(a, kubelet))
	}
	return r
}

func (o NamespaceOverride) resolve(node Agent, kubelet LogLimits) NamespaceLimits {
	a := o.over(node, kubelet)
	return NamespaceLimits{
		Namespaces: o.Namespaces,
		Limits: limits.Limits{
			MaxSize: int64(*a.ContainerLogMaxSize), MaxFiles: *a.ContainerLogMaxFiles,
			MaxAge: a.ContainerLogMaxAge.Std(), MaxTotalSize: int64(a.ContainerLogMaxTotalSize),
		},
		MaxSizeCeiling:       int64(a.ContainerLogMaxSizeCeiling),
		MaxFilesCeiling:      a.ContainerLogMaxFilesCeiling,
		LoudRate:             int64(a.ContainerLogLoudRate),
		ArchiveTTL:           a.Archive.TTL.Std(),
		NamespaceMaxSize:     int64(a.NamespaceLogMaxSize),
		NamespaceHoldMaxSize: int64(a.NamespaceLogHoldMaxSize),
	}
}

// For returns a namespace's limits, under the first override that matches.
func (r *Rotation) For(namespace string) NamespaceLimits {
	matches := func(pattern string) bool {
		matched, _ := path.Match(pattern, namespace) // Validation has checked the pattern.
		return matched
	}
	for _, override := range r.NamespaceOverrides {
		if slices.ContainsFunc(override.Namespaces, matches) {
			return override
		}
	}
	return r.NamespaceLimits
}

// HasArchive reports whether the archive is on for any namespace.
func (r *Rotation) HasArchive() bool {
	return r.ArchiveTTL > 0 || slices.ContainsFunc(r.NamespaceOverrides, func(n NamespaceLimits) bool { return n.ArchiveTTL > 0 })
}

// HasBucket reports whether anything is uploaded.
func (r *Rotation) HasBucket() bool { return r.Bucket.IsOn() && !r.ObserveOnly }

// Uploads reports whether a namespace's logs go to the bucket.
func (r *Rotation) Uploads(namespace string) bool {
	return r.HasBucket() && !r.Bucket.Excludes(namespace)
}

// Policy returns what a pod's annotations may change.
func (n NamespaceLimits) Policy() limits.Policy {
	return limits.Policy{Node: n.Limits, SizeCeiling: n.MaxSizeCeiling, FilesCeiling: n.MaxFilesCeiling}
}
