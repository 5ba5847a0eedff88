package logapi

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
	WritableLayers *DiskPart `json:"writableLayers,omitempty"`
	Images         *DiskPart `json:"images,omitempty"`
	Problem        string    `json:"problem,omitempty"`
	// OtherBytes is UsedBytes less the logs, and less the parts that are known to be on this filesystem.
	OtherBytes int64 `json:"otherBytes"`
}

// DiskPart is something that the runtime stores.
type DiskPart struct {
	Bytes      int64      `json:"bytes"`
	Filesystem Filesystem `json:"filesystem"`
}

// Filesystem says where a DiskPart is, compared with the logs.
type Filesystem string

// The places of a DiskPart.
const (
	SameFilesystem     Filesystem = "same"
	SeparateFilesystem Filesystem = "separate"
	UnknownFilesystem  Filesystem = "unknown"
)

// BytesOnDisk returns what the part is known to take of the logs' filesystem. The part may be nil.
func (p *DiskPart) BytesOnDisk() int64 {
	if p == nil || p.Filesystem != SameFilesystem {
		return 0
	}
	return p.Bytes
}

// String is for a table, and so has no spaces. The part may be nil.
func (p *DiskPart) String() string {
	if p == nil {
		return "?"
	}
	size := units.Size(p.Bytes).Rounded()
	switch p.Filesystem {
	case SameFilesystem:
		return size
	case SeparateFilesystem:
		return size + "(other-disk)"
	}
	return size + "(unknown-disk)"
}
