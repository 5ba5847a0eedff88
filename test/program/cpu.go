package program

import (
	"time"

	"golang.org/x/sys/unix"
)

// cpuOf reads a process's CPU clock, which is exact where /proc counts in ticks of 10 ms.
func cpuOf(t T, pid int) time.Duration {
	t.Helper()
	const schedulerClock = 2 // As clock_getcpuclockid(3) makes its IDs.
	var spent unix.Timespec
	Must(t, unix.ClockGettime(int32(^pid<<3|schedulerClock), &spent))
	return time.Duration(spent.Nano())
}
