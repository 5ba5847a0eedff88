package program

import (
	"fmt"
	"os"
	"runtime"
	"slices"
)

// Standalone runs body with a T outside `go test`, and reports whether it succeeded.
func Standalone(body func(t T)) bool {
	t, done := &standalone{}, make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			for _, cleanup := range slices.Backward(t.cleanups) {
				cleanup()
			}
		}()
		body(t)
	}()
	<-done
	return !t.failed
}

type standalone struct {
	cleanups []func()
	failed   bool
}

func (*standalone) Helper()              {}
func (t *standalone) Cleanup(run func()) { t.cleanups = append(t.cleanups, run) }
func (t *standalone) Failed() bool       { return t.failed }

func (*standalone) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (t *standalone) Fatalf(format string, args ...any) {
	t.Logf(format, args...)
	t.failed = true
	runtime.Goexit()
}

func (t *standalone) TempDir() string {
	dir, err := os.MkdirTemp("", "sweepd")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
