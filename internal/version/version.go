// Package version owns the answer to which build this is.
package version

import "runtime/debug"

// stamped is set by the Makefile, through the linker.
var stamped string

// String returns the stamped version, else the one that `go install` recorded, else "dev".
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
