package doctor

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/logstore/logdir"
)

const (
	// scratchPrefix has no underscore, so nothing takes the name for a pod's.
	scratchPrefix = ".sweepd-doctor-"
	untriedRemedy = "Mend the findings of the checks permissions and space first"
)

// withScratchFile calls try with an empty file in dir, which it then removes.
func withScratchFile(dir string, try func(*os.File) Finding) Finding {
	file, err := os.CreateTemp(dir, scratchPrefix)
	if err != nil {
		return warning("Not tried, since no scratch file can be made: "+err.Error(), untriedRemedy)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	return try(file)
}

// checkLeases takes a lease on a scratch file. Another user's file takes CAP_LEASE too.
func checkLeases(logs logdir.Root, running []string) Finding {
	const consequence = "so the agent cannot tell who has a file open, and goes by its age"
	return withScratchFile(logs.Path, func(file *os.File) Finding {
		// EAGAIN means that leases work, and that another process has opened the file.
		if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil && !errors.Is(err, unix.EAGAIN) {
			return warning(fmt.Sprintf("The kernel refuses leases (%v), %s", err, consequence),
				"Set the sysctl fs.leases-enable to 1, and keep the logs on a local filesystem")
		}
		for _, owner := range ownersOf(logs.Path, running) {
			if owner.user != os.Geteuid() && !hasCapability(unix.CAP_LEASE) {
				return warning(fmt.Sprintf("User %d owns logs, %s", owner.user, consequence), "Add LEASE to agent.capabilities")
			}
		}
		return ok("Leases tell who has a file open")
	})
}

// checkCompression does what compressing needs: it makes a nameless file, and gives it each log's owner.
func checkCompression(settings config.Agent, running []string) Finding {
	if level, _ := settings.CompressionLevels(); level == 0 {
		return ok("Compression is off")
	}
	file, err := os.OpenFile(settings.PodLogsDir, unix.O_TMPFILE|os.O_WRONLY, 0o600)
	if errors.Is(err, unix.EOPNOTSUPP) {
		return fault("The filesystem has no O_TMPFILE, so rotated files stay plain", "Set containerLogCompressionLevel to 0")
	}
	if err != nil {
		return warning("Not tried, since no scratch file can be made: "+err.Error(), untriedRemedy)
	}
	defer file.Close()
	for _, owner := range ownersOf(settings.PodLogsDir, running) {
		if err := unix.Fchown(int(file.Fd()), owner.user, owner.group); err != nil {
			return fault(fmt.Sprintf("A compressed file cannot get its log's owner %d:%d (%v), so rotated files stay plain", owner.user, owner.group, err),
				"Add CHOWN to agent.capabilities")
		}
	}
	return ok("Compressed files can be made, with their logs' owners")
}

// checkHardLinks links a scratch file from podLogsDir to where the archive is, or would be.
func checkHardLinks(settings config.Agent) Finding {
	dir := settings.Archive.Dir
	for _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist); _, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	return withScratchFile(settings.PodLogsDir, func(file *os.File) Finding {
		link := filepath.Join(dir, scratchPrefix+rand.Text())
		err := unix.Link(file.Name(), link)
		if err == nil {
			_ = os.Remove(link)
			return ok("Logs can be linked into " + settings.Archive.Dir)
		}
		problem := fmt.Sprintf("cannot be linked into %s: %v", settings.Archive.Dir, err)
		if settings.LongestArchiveTTL() == 0 {
			return ok("The archive is off. If it is turned on, logs " + problem)
		}
		return fault("Nothing is archived, since logs "+problem,
			"Put archive.dir in a writable directory under the same mount as podLogsDir. In a pod, one entry of agent.logDirs must hold both")
	})
}

type owner struct{ user, group int }

// ownersOf returns each owner of the files once.
func ownersOf(root string, files []string) []owner {
	var owners []owner
	seen := map[owner]bool{}
	for _, file := range files {
		var stat unix.Stat_t
		if unix.Lstat(filepath.Join(root, file), &stat) != nil {
			continue // It is being rotated, or the check of permissions says why.
		}
		if found := (owner{int(stat.Uid), int(stat.Gid)}); !seen[found] {
			seen[found] = true
			owners = append(owners, found)
		}
	}
	return owners
}

func hasCapability(capability int) bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[capability/32].Effective&(1<<(capability%32)) != 0
}
