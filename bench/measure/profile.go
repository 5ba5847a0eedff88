package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/sweepd/sweepd/test/program"
)

// perfPadding is what follows a symbol in a report: spaces and empty columns.
var perfPadding = regexp.MustCompile(`(?m)[ -]+$`)

// profileDir is where profiles go. If it is empty, none is taken.
func profileDir() string { return os.Getenv("BENCH_PROFILE") }

// keepSymbols has the agent and the plugin built with the symbols that perf needs, as processes and in the chart's image.
func keepSymbols(t program.T) {
	if profileDir() == "" {
		return
	}
	program.Run(t, "perf", "version")
	program.Must(t, os.MkdirAll(profileDir(), 0o755))
	program.Must(t, os.Setenv("MAKEFLAGS", "LDFLAGS="))
	for _, pkg := range []string{"cmd/sweepd", "cmd/kubectl-sweepd"} {
		// Build builds once in a process, so all later callers get this file.
		path := program.Build(t, pkg)
		program.Run(t, "env", "CGO_ENABLED=0", "go", "build", "-C", program.Root(t), "-trimpath", "-tags=grpcnotrace", "-o", path, "./"+pkg)
	}
}

// profile samples a process until stop, which writes NAME.self.txt and NAME.total.txt. The process must still run then.
// It uses perf because much of the agent's time is the kernel's, and because the agent serves no profiles.
func profile(t program.T, name string, pid int) (stop func()) {
	return recordProfile(t, name, fmt.Sprint("--pid=", pid), "symbol")
}

// profileMachine is profile for work that passes through several programs.
func profileMachine(t program.T, name string) (stop func()) {
	return recordProfile(t, name, "--all-cpus", "comm,symbol")
}

func recordProfile(t program.T, name, target, sortKeys string) (stop func()) {
	if profileDir() == "" {
		return func() {}
	}
	base := filepath.Join(profileDir(), name)
	perf := program.Start(t, "perf", "record", "--event=cpu-clock", "--freq=4999", "-g", "--no-buildid-cache",
		target, "--output="+base+".data")
	return func() {
		perf.Stop(syscall.SIGINT)
		for suffix, order := range map[string]string{".self.txt": "--no-children", ".total.txt": "--children"} {
			report := program.Run(t, "perf", "report", "--input="+base+".data", "--stdio", "--call-graph=none",
				"--sort="+sortKeys, "--percent-limit=0.3", "--quiet", order)
			program.Must(t, os.WriteFile(base+suffix, perfPadding.ReplaceAll([]byte(report), nil), 0o644))
		}
	}
}
