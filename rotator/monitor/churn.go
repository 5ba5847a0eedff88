package monitor

import (
	"time"

	"golang.org/x/sys/unix"
)

const (
	// slackShare is the part of a file's way to its rotation that it may cover unchecked, and mostSlack bounds that.
	slackShare = 8
	mostSlack  = 2 << 20
)

// churn adds up the changes of the filesystem's free space. While that stands still no log can have grown much,
// so one system call stands in for a check of every slow writer.
type churn struct {
	path  string
	free  int64
	total int64
	// freed is how much the agent had removed by the last sample.
	freed int64
	// usable is false where free space does not follow writes at once, as on Btrfs, ZFS and NFS.
	usable bool
	// preallocates is true for XFS, where a file can double in blocks that it was given beforehand.
	preallocates bool
}

// sample counts what the agent has removed too, since that may have hidden as much writing.
func (c *churn) sample(freed int64) {
	var stat unix.Statfs_t
	err := unix.Statfs(c.path, &stat)
	c.preallocates = stat.Type == unix.XFS_SUPER_MAGIC
	c.usable = err == nil && stat.Blocks > 0 && (c.preallocates || stat.Type == unix.EXT4_SUPER_MAGIC || stat.Type == unix.TMPFS_MAGIC)
	free := int64(stat.Bfree) * stat.Frsize
	c.total += max(free-c.free, c.free-free) + freed - c.freed
	c.free, c.freed = free, freed
}

// respite lets checks of a file be skipped, until a time or a total of churn. Its zero value allows none.
type respite struct {
	until    time.Time
	maxChurn int64
	// wait is the time between two looks at the churn.
	wait time.Duration
}

// respiteFor returns the respite of a file that has just been checked. A file that is near its rotation gets none.
func (c *churn) respiteFor(p pace, size int64, now time.Time) respite {
	if c.preallocates {
		size *= 2
	}
	slack := min((p.rotateAt()-size)/slackShare, mostSlack)
	if !c.usable || slack <= 0 || p.isNear(size, p.rate) {
		return respite{}
	}
	// All respites end on the second, so that their checks share one wake-up.
	return respite{until: now.Add(longestPause - time.Duration(now.UnixNano())%longestPause), maxChurn: c.total + slack, wait: p.checkIn(size + slack)}
}

func (c *churn) excuses(r respite, now time.Time) bool {
	return c.usable && c.total < r.maxChurn && now.Before(r.until)
}
