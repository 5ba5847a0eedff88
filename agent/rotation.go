package agent

import (
	"cmp"
	"path/filepath"

	"github.com/sweepd/sweepd/agent/kubelet"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/rotator"
)

// rotatorOptions returns the options that come from the settings.
func rotatorOptions(s config.Agent, limits rotationLimits) rotator.Options {
	options := rotator.Options{
		PodLogsDir:              filepath.Clean(s.PodLogsDir),
		MaxSize:                 limits.maxSize,
		MaxFiles:                limits.maxFiles,
		LimitsUnknown:           limits.unknown,
		KubeletMaxSize:          limits.kubeletMaxSize,
		MaxTotalSize:            int64(s.ContainerLogMaxTotalSize),
		ReaderWait:              s.ContainerLogReaderWait.Std(),
		MonitorInterval:         s.ContainerLogMonitorInterval.Std(),
		Workers:                 s.ContainerLogMaxWorkers,
		CompressDelay:           s.ContainerLogCompressDelay.Std(),
		MaxAge:                  s.ContainerLogMaxAge.Std(),
		MaxSizeCeiling:          int64(s.ContainerLogMaxSizeCeiling),
		MaxFilesCeiling:         s.ContainerLogMaxFilesCeiling,
		LoudRate:                int64(s.ContainerLogLoudRate),
		EphemeralStoragePercent: s.EphemeralStorageLogPercent,
		NamespaceMaxSize:        int64(s.NamespaceLogMaxSize),
		NamespaceHoldMaxSize:    int64(s.NamespaceLogHoldMaxSize),
		NodeMaxSize:             int64(s.NodeLogMaxSize),
		NodeMinFree:             limits.floor.Bytes.Amount,
		NodeMinFreePercent:      limits.floor.Bytes.Percent,
		NodeMinFreeInodes:       limits.floor.Inodes,
		ArchiveDir:              s.Archive.Dir,
		ArchiveTTL:              s.Archive.TTL.Std(),
		ArchiveMaxSize:          int64(s.Archive.MaxSize),
		ObserveOnly:             s.ObserveOnly,
	}
	options.CompressionLevel, options.QuietCompressionLevel = s.CompressionLevels()
	node := config.LogLimits{MaxSize: units.Size(limits.maxSize), MaxFiles: limits.maxFiles}
	for _, override := range s.NamespaceOverrides {
		options.NamespaceOverrides = append(options.NamespaceOverrides, namespaceOptions(override.Namespaces, override.Over(s, node)))
	}
	return options
}

func namespaceOptions(namespaces []string, s config.Agent) rotator.NamespaceOptions {
	return rotator.NamespaceOptions{
		Namespaces:           namespaces,
		MaxSize:              int64(*s.ContainerLogMaxSize),
		MaxFiles:             *s.ContainerLogMaxFiles,
		MaxTotalSize:         int64(s.ContainerLogMaxTotalSize),
		MaxAge:               s.ContainerLogMaxAge.Std(),
		MaxSizeCeiling:       int64(s.ContainerLogMaxSizeCeiling),
		MaxFilesCeiling:      s.ContainerLogMaxFilesCeiling,
		LoudRate:             int64(s.ContainerLogLoudRate),
		ArchiveTTL:           s.Archive.TTL.Std(),
		NamespaceMaxSize:     int64(s.NamespaceLogMaxSize),
		NamespaceHoldMaxSize: int64(s.NamespaceLogHoldMaxSize),
	}
}

// rotationLimits are what the rotator needs of the settings and the kubelet's answer.
type rotationLimits struct {
	maxSize  int64
	maxFiles int
	unknown  bool
	// kubeletMaxSize is zero if it is not known.
	kubeletMaxSize int64
	floor          kubelet.Floor
}

// limitsForRotator puts a limit that is never reached in place of one that is unknown.
func limitsForRotator(settings config.Agent, answer kubelet.Answer) rotationLimits {
	const noSizeLimit, noFilesLimit = 1 << 40, 1 << 20
	effective := kubelet.Resolve(settings, answer)
	return rotationLimits{
		maxSize:        cmp.Or(effective.MaxSize, noSizeLimit),
		maxFiles:       cmp.Or(effective.MaxFiles, noFilesLimit),
		unknown:        effective.Has(kubelet.Unknown),
		kubeletMaxSize: int64(answer.Limits.MaxSize),
		floor:          kubelet.FloorOf(settings, answer),
	}
}
