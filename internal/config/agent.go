package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/sweepd/sweepd/internal/config/units"
)

const agentKind = "AgentConfiguration"

const (
	minSize    = units.Ki
	minFiles   = 2
	maxWorkers = 1024
)

// Agent is the configuration of sweepd. The manual's settings page explains each field.
// ContainerLogMaxSize and ContainerLogMaxFiles are nil to follow the kubelet: read them through LogLimits.
type Agent struct {
	Header                       `yaml:",inline"`
	ContainerRuntimeEndpoint     string              `yaml:"containerRuntimeEndpoint"`
	PodLogsDir                   string              `yaml:"podLogsDir"`
	ContainerLogMaxSize          *units.Size         `yaml:"containerLogMaxSize"`
	ContainerLogMaxFiles         *int                `yaml:"containerLogMaxFiles"`
	ContainerLogMaxTotalSize     units.Size          `yaml:"containerLogMaxTotalSize"`
	ContainerLogReaderWait       units.Duration      `yaml:"containerLogReaderWait"`
	ContainerLogCatchUp          bool                `yaml:"containerLogCatchUp"`
	TrackReaders                 bool                `yaml:"trackReaders"`
	ContainerLogMaxWorkers       int                 `yaml:"containerLogMaxWorkers"`
	ContainerLogMonitorInterval  units.Duration      `yaml:"containerLogMonitorInterval"`
	ContainerLogCompressionLevel *int                `yaml:"containerLogCompressionLevel"`
	ContainerLogCompressDelay    units.Duration      `yaml:"containerLogCompressDelay"`
	ContainerLogMaxAge           units.Duration      `yaml:"containerLogMaxAge"`
	ContainerLogMaxSizeCeiling   units.Size          `yaml:"containerLogMaxSizeCeiling"`
	ContainerLogMaxFilesCeiling  int                 `yaml:"containerLogMaxFilesCeiling"`
	ContainerLogLoudRate         units.Size          `yaml:"containerLogLoudRate"`
	EphemeralStorageLogPercent   int                 `yaml:"ephemeralStorageLogPercent"`
	NamespaceLogMaxSize          units.Size          `yaml:"namespaceLogMaxSize"`
	NamespaceLogHoldMaxSize      units.Size          `yaml:"namespaceLogHoldMaxSize"`
	NodeLogMaxSize               units.Size          `yaml:"nodeLogMaxSize"`
	NodeLogMinFree               units.Share         `yaml:"nodeLogMinFree"`
	ObserveOnly                  bool                `yaml:"observeOnly"`
	Archive                      Archive             `yaml:"archive"`
	Bucket                       Bucket              `yaml:"bucket"`
	GC                           GC                  `yaml:"gc"`
	Report                       Report              `yaml:"report"`
	NamespaceOverrides           []NamespaceOverride `yaml:"namespaceOverrides"`
	NodeOverrides                []NodeOverride      `yaml:"nodeOverrides"`
	Daemon                       `yaml:",inline"`
}

// LogLimits are the two limits that sweepd shares with the kubelet.
type LogLimits struct {
	MaxSize  units.Size
	MaxFiles int
}

// DefaultLogLimits returns the limits of a kubelet that is given none.
func DefaultLogLimits() LogLimits { return LogLimits{MaxSize: 10 * units.Mi, MaxFiles: 5} }

// lowestLogLimits stand in for the kubelet's in validation.
func lowestLogLimits() LogLimits { return LogLimits{MaxSize: minSize, MaxFiles: minFiles} }

// LogLimits returns the limits that are set, and the kubelet's for those that are not.
func (a Agent) LogLimits(kubelet LogLimits) LogLimits {
	return LogLimits{
		MaxSize:  ptr.Deref(a.ContainerLogMaxSize, kubelet.MaxSize),
		MaxFiles: ptr.Deref(a.ContainerLogMaxFiles, kubelet.MaxFiles),
	}
}

// CompressionLevels returns gzip's level while the node logs much, and while it logs little.
func (a Agent) CompressionLevels() (busy, quiet int) {
	const quickest, dense = 1, 6
	return ptr.Deref(a.ContainerLogCompressionLevel, quickest), ptr.Deref(a.ContainerLogCompressionLevel, dense)
}

// Archive keeps logs after the kubelet has removed them.
type Archive struct {
	Dir     string         `yaml:"dir"`
	TTL     units.Duration `yaml:"ttl"`
	MaxSize units.Size     `yaml:"maxSize"`
}

// GC collects what dead pods leave on the node.
type GC struct {
	Interval units.Duration `yaml:"interval"`
	MinAge   units.Duration `yaml:"minAge"`
	DryRun   bool           `yaml:"dryRun"`
}

// Report writes the node's findings to the API server.
type Report struct {
	Interval units.Duration `yaml:"interval"`
}

// DefaultAgent returns the settings of an agent that is given none.
func DefaultAgent() Agent {
	return Agent{
		Header:                      Header{APIVersion: apiVersion, Kind: agentKind},
		PodLogsDir:                  "/var/log/pods",
		ContainerLogReaderWait:      units.Duration(2 * time.Minute),
		ContainerLogCatchUp:         true,
		TrackReaders:                true,
		ContainerLogMaxWorkers:      4,
		ContainerLogMonitorInterval: units.Duration(10 * time.Second),
		ContainerLogCompressDelay:   units.Duration(10 * time.Second),
		ContainerLogLoudRate:        units.Mi,
		EphemeralStorageLogPercent:  50,
		NamespaceLogHoldMaxSize:     256 * units.Mi,
		Archive:                     Archive{Dir: "/var/log/sweepd", MaxSize: units.Gi},
		Bucket:                      DefaultBucket(),
		GC:                          GC{Interval: units.Duration(time.Minute), MinAge: units.Duration(5 * time.Minute)},
		Report:                      Report{Interval: units.Duration(30 * time.Second)},
		Daemon:                      Daemon{MetricsBindAddress: "127.0.0.1:9763", Logging: Logging{Format: "text"}},
	}
}

func (a Agent) validate() problems {
	var p problems
	a.Header.check(&p, agentKind)
	a.Daemon.check(&p)

	endpoint := a.ContainerRuntimeEndpoint
	p.require(endpoint == "" || filepath.IsAbs(strings.TrimPrefix(endpoint, "unix://")), "containerRuntimeEndpoint",
		fmt.Sprintf("%q is not a Unix socket, such as unix:///run/containerd/containerd.sock", endpoint))
	goodLogsDir := filepath.IsAbs(a.PodLogsDir) && filepath.Clean(a.PodLogsDir) != "/"
	p.require(goodLogsDir, "podLogsDir", "must be an absolute path other than /")

	limits := a.LogLimits(lowestLogLimits())
	p.require(limits.MaxSize >= minSize, "containerLogMaxSize", "must be 1Ki or more")
	p.require(limits.MaxFiles >= minFiles, "containerLogMaxFiles", "must be 2 or more, since the live file counts as one")
	p.require(a.ContainerLogMaxTotalSize == 0 || a.ContainerLogMaxTotalSize >= units.Mi, "containerLogMaxTotalSize", "must be 1Mi or more, or 0 to go by the number of files")
	p.require(a.ContainerLogMaxWorkers >= 1 && a.ContainerLogMaxWorkers <= maxWorkers, "containerLogMaxWorkers", "must be from 1 to 1024")
	p.require(a.ContainerLogMonitorInterval.Std() >= 5*time.Millisecond, "containerLogMonitorInterval", "must be 5ms or more")
	level, _ := a.CompressionLevels()
	p.require(level >= 0 && level <= 9, "containerLogCompressionLevel",
		"must be from 1 to 9, or 0 to leave files plain")
	p.require(a.ContainerLogMaxAge == 0 || a.ContainerLogMaxAge.Std() >= time.Second, "containerLogMaxAge", "must be 1s or more, or 0s for no limit")
	p.require(a.ContainerLogMaxSizeCeiling == 0 || a.ContainerLogMaxSizeCeiling >= limits.MaxSize, "containerLogMaxSizeCeiling",
		fmt.Sprintf("must be 0, or at least containerLogMaxSize (%s)", limits.MaxSize))
	p.require(a.ContainerLogMaxFilesCeiling == 0 || a.ContainerLogMaxFilesCeiling >= limits.MaxFiles, "containerLogMaxFilesCeiling",
		fmt.Sprintf("must be 0, or at least containerLogMaxFiles (%d)", limits.MaxFiles))
	p.require(a.EphemeralStorageLogPercent >= 0 && a.EphemeralStorageLogPercent <= 100, "ephemeralStorageLogPercent",
		"must be from 1 to 100, or 0 to ignore ephemeral-storage limits")

	p.require(filepath.IsAbs(a.Archive.Dir), "archive.dir", "must be an absolute path")
	p.require(!goodLogsDir || !within(a.Archive.Dir, a.PodLogsDir), "archive.dir", "must be outside podLogsDir, where the kubelet deletes what it does not know")
	a.Bucket.check(&p)
	a.checkNamespaceOverrides(&p)
	a.checkOverrides(&p)
	return p
}

func within(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}
