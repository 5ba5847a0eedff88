package doctor

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/logstore/logdir"
)

// watchesPerContainer allows for the agent's watches, and as many again for a log collector's.
const watchesPerContainer = 6

// checkInotify makes an instance and a watch, since the kernel does not tell how many of root's are in use.
func checkInotify(logs logdir.Root, running int) Finding {
	inotify, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err == nil {
		defer unix.Close(inotify)
		_, err = unix.InotifyAddWatch(inotify, logs.Path, unix.IN_CREATE)
	}
	return judgeInotify(err, inotifyLimit("max_user_instances"), inotifyLimit("max_user_watches"), running)
}

// judgeInotify takes zero for a limit that cannot be read.
func judgeInotify(err error, instances, watches, running int) Finding {
	const consequence = "so the agent falls back on timers, and sees bursts and new readers late"
	switch need := running * watchesPerContainer; {
	case errors.Is(err, unix.EMFILE):
		return fault(fmt.Sprintf("All %d inotify instances are in use, %s. CRI-O needs one for each rotation too", instances, consequence),
			"Raise the sysctl fs.inotify.max_user_instances")
	case errors.Is(err, unix.ENOSPC):
		return fault(fmt.Sprintf("All %d inotify watches are in use, %s", watches, consequence),
			"Raise the sysctl fs.inotify.max_user_watches")
	case err != nil:
		return fault(fmt.Sprintf("inotify fails (%v), %s", err, consequence), "Allow inotify in the agent's seccomp and SELinux policies")
	case watches > 0 && watches < need:
		return warning(fmt.Sprintf("%d inotify watches are few for %d containers", watches, running),
			fmt.Sprintf("Raise the sysctl fs.inotify.max_user_watches to %d or more", need))
	}
	return ok(fmt.Sprintf("inotify works, with limits of %d instances and %d watches", instances, watches))
}

func inotifyLimit(name string) int {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/" + name)
	limit, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return limit
}
