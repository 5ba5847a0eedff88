package lock

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// claimPrefix has no underscore, so nothing takes the name for a pod's.
const claimPrefix = ".sweepd-agent-"

// claim is an empty file with a write lock on it. Each is new, so no reader's lock can be in the way of it.
type claim struct{ file *os.File }

func newClaim(dir string) (*claim, error) {
	file, err := os.CreateTemp(dir, claimPrefix)
	if err != nil {
		return nil, err
	}
	c := &claim{file}
	if err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		c.withdraw()
		return nil, err
	}
	return c, nil
}

func (c *claim) deleted() bool {
	var stat unix.Stat_t
	return unix.Fstat(int(c.file.Fd()), &stat) == nil && stat.Nlink == 0
}

// withdraw does nothing for a nil claim.
func (c *claim) withdraw() {
	if c != nil {
		_ = errors.Join(os.Remove(c.file.Name()), c.file.Close()) // The kubelet may have deleted it.
	}
}

// isLocked asks whether a read lock would be refused. Only a write lock does that, and no reader can take one.
func isLocked(file *os.File) bool {
	conflict := unix.Flock_t{Type: unix.F_RDLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &conflict) == nil && conflict.Type == unix.F_WRLCK
}

// openOthersClaims opens the claims in dir, live or dead, but for own. The caller closes them.
func openOthersClaims(dir string, own *claim) []*os.File {
	entries, _ := os.ReadDir(dir) // Without a listing, the flock has to do.
	var files []*os.File
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		isOwn := own != nil && filepath.Base(own.file.Name()) == entry.Name()
		if isOwn || !entry.Type().IsRegular() || !strings.HasPrefix(entry.Name(), claimPrefix) {
			continue
		}
		if file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0); err == nil {
			files = append(files, file)
		}
	}
	return files
}

// findLiveClaim returns another agent's claim, open, or nil.
func findLiveClaim(dir string, own *claim) (live *os.File) {
	for _, file := range openOthersClaims(dir, own) {
		if live == nil && isLocked(file) {
			live = file
		} else {
			_ = file.Close()
		}
	}
	return live
}

// removeDeadClaims removes what killed agents left.
func removeDeadClaims(dir string, own *claim) {
	for _, file := range openOthersClaims(dir, own) {
		if !isLocked(file) {
			_ = os.Remove(file.Name()) // The kubelet removes it otherwise.
		}
		_ = file.Close()
	}
}
