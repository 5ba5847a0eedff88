package program

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Usage is what a process has cost so far.
type Usage struct {
	CPU                    time.Duration
	Resident, PeakResident int64
	// Anonymous is the part of Resident that no file backs.
	Anonymous            int64
	Descriptors, Watches int
}

// UsageOf reads the kernel's accounts of a running process.
func UsageOf(t T, pid int) Usage {
	t.Helper()
	dir := fmt.Sprintf("/proc/%d/", pid)
	status, err := os.ReadFile(dir + "status")
	Must(t, err)
	bytesOf := func(key string) int64 {
		_, rest, _ := strings.Cut(string(status), key)
		kib, err := strconv.ParseInt(strings.Fields(rest)[0], 10, 64)
		Must(t, err)
		return kib << 10
	}
	usage := Usage{CPU: cpuOf(t, pid), Resident: bytesOf("VmRSS:"), PeakResident: bytesOf("VmHWM:"), Anonymous: bytesOf("RssAnon:")}
	descriptors, err := filepath.Glob(dir + "fdinfo/*")
	Must(t, err)
	usage.Descriptors = len(descriptors)
	for _, path := range descriptors {
		info, _ := os.ReadFile(path) // It may have been closed since.
		usage.Watches += strings.Count(string(info), "inotify wd:")
	}
	return usage
}

// cpuOf reads a process's CPU clock, which is exact where /proc counts in ticks of 10 ms.
func cpuOf(t T, pid int) time.Duration {
	t.Helper()
	const schedulerClock = 2 // As clock_getcpuclockid(3) makes its IDs.
	var spent unix.Timespec
	Must(t, unix.ClockGettime(int32(^pid<<3|schedulerClock), &spent))
	return time.Duration(spent.Nano())
}
