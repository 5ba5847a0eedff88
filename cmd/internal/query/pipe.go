package query

import (
	"errors"
	"runtime"
	"syscall"
)

// isClosedPipe matters on Windows, which has no SIGPIPE to end a program whose reader has gone.
func isClosedPipe(err error) bool {
	const brokenPipe, noData = syscall.Errno(109), syscall.Errno(232)
	if runtime.GOOS == "windows" {
		return errors.Is(err, brokenPipe) || errors.Is(err, noData)
	}
	return errors.Is(err, syscall.EPIPE)
}
