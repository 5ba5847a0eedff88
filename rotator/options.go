package rotator

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/logstore/archive"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/queue"
	"github.com/sweepd/sweepd/rotator/settings"
)

// Options configure a Rotator. Each limit means what the setting of the same
// name does, and for the optional ones zero means off.
type Options struct {
	// Runtime, PodLogsDir, MaxSize, MaxFiles and MonitorInterval are required.
	Runtime         *cri.Client
	PodLogsDir      string
	MaxSize         int64
	MaxFiles        int
	MonitorInterval time.Duration

	// Workers is how many containers are rotated at once. The default is one.
	Workers          int
	CompressionLevel int
	CompressDelay    time.Duration

	MaxAge          time.Duration
	MaxSizeCeiling  int64
	MaxFilesCeiling int

	NodeMaxSize        int64
	NodeMinFree        int64
	NodeMinFreePercent float64

	ArchiveDir     string
	ArchiveTTL     time.Duration
	ArchiveMaxSize int64

	// Notify, if set, hears what a pod's owner should know. It must not block.
	Notify func(Notice)
	// Log, Metrics and QueueMetrics may be nil.
	Log          *slog.Logger
	Metrics      *Metrics
	QueueMetrics *queue.Metrics

	MaxTotalSize int64
	// ReaderWait is the longest that one reader may hold a rotation up. With zero, readers are not followed.
	ReaderWait time.Duration
	// KubeletMaxSize is the size at which the node's kubelet rotates. The default is MaxSize.
	KubeletMaxSize int64
	// LimitsUnknown says that MaxSize and MaxFiles are provisional. Files are rotated by them, but none is dropped for them.
	LimitsUnknown bool
	// ObserveOnly changes no file. Status and the metrics tell what would be done.
	ObserveOnly bool

	// QuietCompressionLevel, if set, takes the place of a CompressionLevel above zero while the node logs little.
	QuietCompressionLevel int
	// LoudRate is in bytes a second.
	LoudRate             int64
	NamespaceMaxSize     int64
	NamespaceHoldMaxSize int64
	NodeMinFreeInodes    int64
	// NamespaceOverrides are tried in order, and the first that names a pod's namespace applies.
	NamespaceOverrides []NamespaceOptions
	// EphemeralStoragePercent needs SetPods.
	EphemeralStoragePercent int
	// AwaitsPods says that SetPods will be called. Until then, but for 10 s at most, no container's own limits drop anything.
	AwaitsPods bool

	// loudAfter lets tests shorten defaultLoudAfter.
	loudAfter time.Duration
}

const defaultLoudAfter = 30 * time.Second

// PodLimits are a pod's log annotations and ephemeral-storage limits.
type PodLimits = limits.Pod

// Notice is something that a pod's owner should know.
type Notice struct {
	Pod cri.Pod
	// Reason is InvalidLogAnnotation, LogsDropped, ReaderLagging, LoudContainer, LogLimitsChanged, LogsHeld or LogHoldFailed.
	Reason  string
	Message string
	// Normal is false for a warning. Recurs is true if such notices keep coming for as long as their cause lasts.
	Normal, Recurs bool
}

func (o Options) validate() error {
	switch {
	case o.Runtime == nil || o.PodLogsDir == "":
		return errors.New("rotator: Runtime and PodLogsDir are required")
	case o.MonitorInterval <= 0:
		return errors.New("rotator: MonitorInterval must be positive")
	case min(o.CompressionLevel, o.QuietCompressionLevel) < 0 || max(o.CompressionLevel, o.QuietCompressionLevel) > 9:
		return errors.New("rotator: CompressionLevel and QuietCompressionLevel must be from 0 to 9")
	case o.archives() && o.ArchiveDir == "":
		return errors.New("rotator: ArchiveTTL needs ArchiveDir")
	case o.ReaderWait < 0 || o.KubeletMaxSize < 0:
		return errors.New("rotator: ReaderWait and KubeletMaxSize must not be negative")
	case o.EphemeralStoragePercent < 0 || o.EphemeralStoragePercent > 100:
		return errors.New("rotator: EphemeralStoragePercent must be from 0 to 100")
	}
	err := o.forOtherNamespaces().validate()
	for _, override := range o.NamespaceOverrides {
		err = cmp.Or(err, override.validate())
	}
	return err
}

// archives reports whether the archive is on for any namespace.
func (o Options) archives() bool {
	return o.ArchiveTTL > 0 || slices.ContainsFunc(o.NamespaceOverrides, func(n NamespaceOptions) bool { return n.ArchiveTTL > 0 })
}

// settings returns the options as the parts read them. store is the archive in use, or nil.
func (o Options) settings(logs logdir.Root, store *archive.Store) *settings.Settings {
	s := &settings.Settings{
		Default:       o.forOtherNamespaces().settings(),
		LimitsUnknown: o.LimitsUnknown, KubeletMaxSize: cmp.Or(o.KubeletMaxSize, o.MaxSize),
		MonitorInterval: o.MonitorInterval, ReaderWait: o.ReaderWait, ObserveOnly: o.ObserveOnly,
		LoudAfter: cmp.Or(o.loudAfter, defaultLoudAfter), AwaitsPods: o.AwaitsPods, StoragePercent: o.EphemeralStoragePercent,
		CompressionLevel: o.CompressionLevel, QuietCompressionLevel: o.QuietCompressionLevel, CompressDelay: o.CompressDelay,
		NodeMaxSize: o.NodeMaxSize, NodeMinFree: o.NodeMinFree, NodeMinFreePercent: o.NodeMinFreePercent, NodeMinFreeInodes: o.NodeMinFreeInodes,
		ArchiveMaxSize: o.ArchiveMaxSize,
	}
	for _, override := range o.NamespaceOverrides {
		s.Overrides = append(s.Overrides, override.settings())
	}
	if o.archives() {
		s.Archive = archive.At(o.ArchiveDir)
		s.Archive.Root.Before = logs.Before
	}
	// A directory has one Store, whose lock orders the changes to it.
	if s.Archive != nil && store != nil && store.Root.Path == s.Archive.Root.Path {
		s.Archive = store
	}
	return s
}
