// Package diskuse owns the account of what fills the filesystem of a node's logs.
// The plugin imports it, so it must build for macOS and Windows too.
package diskuse

import "github.com/sweepd/sweepd/internal/config/units"

// Disk is the filesystem of podLogsDir. Its keys are a promise.
type Disk struct {
	SizeBytes int64 `json:"sizeBytes"`
	UsedBytes int64 `json:"usedBytes"`
	// FreeBytes leaves out what the filesystem reserves for root.
	FreeBytes int64 `json:"freeBytes"`
	// LogBytes includes the archive.
	LogBytes int64 `json:"logBytes"`
	// WritableLayers and Images are nil if the runtime did not tell. Problem then says why.
	WritableLayers *Part  `json:"writableLayers,omitempty"`
	Images         *Part  `json:"images,omitempty"`
	Problem        string `json:"problem,omitempty"`
	// OtherBytes is UsedBytes less the logs, and less the parts that are known to be on this filesystem.
	OtherBytes int64 `json:"otherBytes"`
}

// Part is something that the runtime stores.
type Part struct {
	Bytes      int64      `json:"bytes"`
	Filesystem Filesystem `json:"filesystem"`
}

// Filesystem says where a Part is, compared with the logs.
type Filesystem string

// The places of a Part.
const (
	Same     Filesystem = "same"
	Separate Filesystem = "separate"
	Unknown  Filesystem = "unknown"
)

// BytesOnDisk returns what the part is known to take of the logs' filesystem. The part may be nil.
func (p *Part) BytesOnDisk() int64 {
	if p == nil || p.Filesystem != Same {
		return 0
	}
	return p.Bytes
}

// String is for a table, and so has no spaces. The part may be nil.
func (p *Part) String() string {
	if p == nil {
		return "?"
	}
	size := units.Size(p.Bytes).Rounded()
	switch p.Filesystem {
	case Same:
		return size
	case Separate:
		return size + "(other-disk)"
	}
	return size + "(unknown-disk)"
}
