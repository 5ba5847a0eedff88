package rotator

import (
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/sweepd/sweepd/internal/config/limits"
	"github.com/sweepd/sweepd/rotator/settings"
)

// NamespaceOptions take the place of the Options of the same names, all of them, for the pods of some namespaces.
type NamespaceOptions struct {
	// Namespaces are names or globs.
	Namespaces []string

	MaxSize         int64
	MaxFiles        int
	MaxTotalSize    int64
	MaxAge          time.Duration
	MaxSizeCeiling  int64
	MaxFilesCeiling int

	LoudRate             int64
	ArchiveTTL           time.Duration
	NamespaceMaxSize     int64
	NamespaceHoldMaxSize int64
}

// forOtherNamespaces returns the options of the namespaces that have none of their own.
func (o Options) forOtherNamespaces() NamespaceOptions {
	return NamespaceOptions{
		MaxSize: o.MaxSize, MaxFiles: o.MaxFiles, MaxTotalSize: o.MaxTotalSize, MaxAge: o.MaxAge,
		MaxSizeCeiling: o.MaxSizeCeiling, MaxFilesCeiling: o.MaxFilesCeiling,
		LoudRate: o.LoudRate, ArchiveTTL: o.ArchiveTTL,
		NamespaceMaxSize: o.NamespaceMaxSize, NamespaceHoldMaxSize: o.NamespaceHoldMaxSize,
	}
}

func (n NamespaceOptions) validate() error {
	for _, pattern := range n.Namespaces {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("rotator: the namespace %q: %w", pattern, err)
		}
	}
	switch {
	case n.MaxSize <= 0 || n.MaxFiles < 2:
		return errors.New("rotator: MaxSize must be positive, and MaxFiles 2 or more")
	case min(n.MaxTotalSize, n.LoudRate, n.NamespaceMaxSize, n.NamespaceHoldMaxSize) < 0:
		return errors.New("rotator: MaxTotalSize, LoudRate, NamespaceMaxSize and NamespaceHoldMaxSize must not be negative")
	}
	return nil
}

func (n NamespaceOptions) settings() settings.Namespace {
	return settings.Namespace{
		Patterns: n.Namespaces,
		Policy: limits.Policy{
			Node:        limits.Limits{MaxSize: n.MaxSize, MaxFiles: n.MaxFiles, MaxAge: n.MaxAge, MaxTotalSize: n.MaxTotalSize},
			SizeCeiling: n.MaxSizeCeiling, FilesCeiling: n.MaxFilesCeiling,
		},
		LoudRate: n.LoudRate, ArchiveTTL: n.ArchiveTTL, MaxSize: n.NamespaceMaxSize, HoldMaxSize: n.NamespaceHoldMaxSize,
	}
}
