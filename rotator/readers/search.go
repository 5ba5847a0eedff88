package readers

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/rotator/tracker"
)

// depth says which processes a search inspects.
type depth int

const (
	// routine is for a log that is read already: a second reader may have come. It takes the likely processes.
	routine depth = iota
	// expectant is for a log whose collector may come back while another's opens hide that.
	expectant
	// urgent is for a log that somebody unknown has opened. It takes the likely processes too, but sooner.
	urgent
	// immediate is urgent without the pause. A rotation waits for it, or a restarted collector gets twice what it reads meanwhile.
	immediate
	everything
)

const (
	// Searches of each depth take at most one part in this many of a core, within the bounds below.
	routineShare, expectantShare, urgentShare, everythingShare = 2000, 200, 20, 50

	leastPause, longestUrgentPause = 20 * time.Millisecond, 500 * time.Millisecond
	longestRoutinePause            = 10 * time.Second
	// urgentLooks is how many searches in a row may find nobody before they become routine.
	urgentLooks = 4
	// longestTrust is how long an old process that had no log open is left alone.
	longestTrust = 10 * time.Minute
	// trustedAge is from when on a process is left alone at all. A younger one may be about to open its first log.
	trustedAge = 4 * time.Second
	// settledAge is when a denial counts. A process has its parent's rights until it has started its program.
	settledAge = time.Second
	// firstScanAge is when a collector that has no log open is taken to have looked for them.
	firstScanAge = 10 * time.Second
)

// finder searches /proc for the processes that have a log open.
type finder struct {
	mu   sync.Mutex
	seen map[int]*candidate
	// next is when a search of each depth may be made. fruitless counts the searches of everything that found nobody.
	next      [everything + 1]time.Time
	fruitless int
}

// candidate is what the finder remembers of a process.
type candidate struct {
	id      processID
	command string
	started time.Time
	// skipUntil is when to inspect it again. Most processes that will ever read a log do so soon after their start.
	skipUntil time.Time
	// likely is true if it has read logs, or is named like a program that does.
	likely bool
	denied bool
}

// sight is how well the agent can see other processes.
type sight struct {
	// searchedAt is when the last search began.
	searchedAt time.Time
	// seesHost is true once another's descriptor of a log was seen, if only the runtime's.
	seesHost bool
	// denied names a process that may not be inspected, or is empty.
	denied string
}

// findings are the result of one search.
type findings struct {
	readers  []candidate
	seesHost bool
	denied   string
}

// search reports false if it is too soon after the last one. absent has the commands of collectors that have stopped.
func (f *finder) search(d depth, absent []string) (found findings, searched bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	start := time.Now()
	if start.Before(f.next[d]) {
		return findings{}, false
	}
	// On a busy node, the clock would make a search look far more costly than it is.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cpuBefore := threadTime()
	procs, _ := procfs.AllProcs() // Without /proc, nobody is seen.
	seen := make(map[int]*candidate, len(procs))
	for _, proc := range procs {
		c := f.seen[proc.PID]
		if c == nil {
			c = &candidate{}
		}
		seen[proc.PID] = c
		if d == everything || c.likely || !start.Before(c.skipUntil) {
			c.inspect(proc, absent, &found, start)
		}
		if c.denied && found.denied == "" {
			found.denied = c.String()
		}
	}
	f.seen = seen
	f.pause(d, threadTime()-cpuBefore)
	return found, true
}

func threadTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used)
	return time.Duration(used.Nano())
}

func (f *finder) pause(d depth, took time.Duration) {
	now := time.Now()
	if d == everything {
		f.next[everything] = now.Add(min(max(took*everythingShare, time.Second)<<min(f.fruitless, 10), longestTrust))
		f.fruitless++
		return
	}
	f.next[urgent] = now.Add(min(max(took*urgentShare, leastPause), longestUrgentPause))
	f.next[expectant] = now.Add(min(max(took*expectantShare, pollInterval), longestRoutinePause))
	f.next[routine] = now.Add(min(max(took*routineShare, time.Second), longestRoutinePause))
}

// noteFound lets searches of everything be frequent again.
func (f *finder) noteFound() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fruitless = 0
}

func (c *candidate) String() string { return fmt.Sprintf("%s (PID %d)", c.command, c.id.PID) }

func (c *candidate) inspect(proc procfs.Proc, absent []string, found *findings, now time.Time) {
	stat, err := proc.Stat()
	if err != nil {
		c.denied = errors.Is(err, fs.ErrPermission)
		return
	}
	if id := (processID{PID: proc.PID, Started: stat.Starttime}); id != c.id {
		*c = candidate{id: id, started: id.startTime(now)}
	}
	_, isCommon := kindOf(stat.Comm)
	age := now.Sub(c.started)
	c.command, c.likely = stat.Comm, c.likely || isCommon
	if age >= trustedAge {
		c.skipUntil = now.Add(min(age/4, longestTrust))
	}

	logs, writes, err := listOpenLogs(proc)
	// The kernel also denies the descriptors of a process that is exiting. init is no collector, and is often out of reach.
	c.denied = errors.Is(err, fs.ErrPermission) && age > settledAge && proc.PID != 1 && isDenied(proc)
	// sweepd's own readers find rotated files by themselves.
	isOwn := proc.PID == os.Getpid() || strings.HasPrefix(stat.Comm, "sweepd")
	found.seesHost = found.seesHost || writes || len(logs) > 0 && !isOwn
	// A collector that has come back may find nothing to open but what it is owed.
	isBack := age > firstScanAge && slices.Contains(absent, stat.Comm)
	if isBack || len(logs) > 0 && !isOwn {
		c.likely = true
		found.readers = append(found.readers, *c)
	}
}

func isDenied(proc procfs.Proc) bool {
	_, _, listErr := listOpenLogs(proc)
	stat, err := proc.Stat()
	return errors.Is(listErr, fs.ErrPermission) && err == nil && stat.State != "Z" && stat.VSize > 0
}

// search adds the processes that it finds to the readers, and reports whether it was made.
func (r *Readers) search(d depth) bool {
	start := time.Now()
	var found findings
	if r.node.Settings.Load().TrackReaders {
		var searched bool
		if found, searched = r.finder.search(d, r.absentCommands()); !searched {
			return false
		}
	}
	r.mu.Lock()
	before := r.sight.denied
	r.sight = sight{searchedAt: start, seesHost: r.sight.seesHost || found.seesHost, denied: found.denied}
	now, isNew := time.Now(), false
	for _, c := range found.readers {
		isNew = r.addProcess(c, now) || isNew
	}
	denied := r.sight.denied
	r.mu.Unlock()
	if isNew {
		r.finder.noteFound()
	}
	if denied != "" && before == "" {
		r.node.Report.Log.Warn("may not inspect a process, so leaving the pace to the kubelet for each log that is being read; "+
			"`sweepd doctor` says what the agent lacks", "process", denied)
	}
	return true
}

func (r *Readers) absentCommands() (commands []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, reader := range r.readers {
		if reader.established && reader.following > 0 && !reader.isRunning() && !reader.kind.viewer {
			commands = append(commands, reader.command)
		}
	}
	return commands
}

// searchFor finds out who has opened a log, as cheaply as will do.
func (r *Readers) searchFor(l *log) {
	depths := r.planSearch(l)
	for _, d := range depths {
		if r.search(d) {
			break
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sight.searchedAt.After(l.unwatchedUntil) {
		l.unwatchedUntil = time.Time{}
	}
	if l.unexplained() && (r.sight.searchedAt.After(l.openedAt) || l.unexplainedLooks >= urgentLooks) {
		l.openedAt, l.searchedAt = time.Time{}, time.Now()
		l.unexplainedLooks++
	}
}

// planSearch returns the searches to try, until one is made.
func (r *Readers) planSearch(l *log) []depth {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.watches.drain(now, watchInterval)
	if l.watch.fired() {
		r.renewLive(l, now) // What the watch has seen may be the agent's own work on a file that was just rotated.
	}
	r.noteOpens(l, now)
	if l.unexplained() && len(l.followers) > 0 {
		// It is most often a follower that has opened the next file.
		if r.sample(l, inPassing, now); l.isAttended() {
			l.openedAt = time.Time{}
		}
	}
	usual := routine
	if l.awaitsReturn() && slices.ContainsFunc(l.followers, func(f *follower) bool { return f.attached }) {
		usual = expectant
	}
	switch {
	case l.unexplained() && l.unexplainedLooks == 0 && r.sight.searchedAt.After(l.openedAt):
		return nil
	case l.unexplained() && l.unexplainedLooks == 0 && (l.container.State().Phase == tracker.Postponed || l.awaitsReturn()):
		return []depth{immediate}
	case l.unexplained() && l.unexplainedLooks == 0:
		return []depth{urgent}
	case l.unexplained() && l.unexplainedLooks < urgentLooks:
		return []depth{everything, urgent}
	case l.unexplained():
		// Whoever it is holds no descriptor for long, cannot be seen, or is sweepd itself.
		return []depth{everything, usual}
	case l.needsSearch() && !r.sight.searchedAt.After(l.unwatchedUntil):
		return []depth{urgent}
	case l.owed > 0 && !l.catchUp.isOpen() && l.isAttended():
		return []depth{urgent} // A collector that is not known yet would read the catch-up file too.
	case len(l.followers) > 0 || l.hidden.isKnown():
		return []depth{usual}
	}
	return nil
}

// isBlind reports whether a reader could be there and not be seen.
func (r *Readers) isBlind() bool {
	return !r.node.Settings.Load().TrackReaders || !r.sight.searchedAt.IsZero() && (r.sight.denied != "" || !r.sight.seesHost)
}

// Blindness returns why the agent could not see a reader, or nothing if it could. hasLogs says whether a container is running.
func Blindness(hasLogs bool) error {
	var f finder
	found, _ := f.search(everything, nil)
	switch {
	case found.denied != "":
		return fmt.Errorf("the agent may not inspect %s", found.denied)
	case hasLogs && !found.seesHost:
		return errors.New("the agent does not see the node's processes")
	}
	for _, c := range found.readers {
		p, err := openProcess(c)
		if err != nil && !isGone(err) {
			return fmt.Errorf("the agent may not copy the descriptors of %s: %w", &c, err)
		}
		if err == nil {
			p.close()
		}
	}
	return nil
}
