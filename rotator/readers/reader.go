package readers

import (
	"cmp"
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/internal/clip"
)

const (
	// establishedAfter tells a collector from a program that passes over a log.
	establishedAfter = time.Second
	// absenceLimit is how long a collector that has stopped is owed its lines.
	absenceLimit = time.Hour
	// namingWait is how long a process in a container waits for that to be listed, and so for its pod's name.
	namingWait = 3 * time.Second
)

// reader is a program that reads logs. It keeps its name through a restart.
type reader struct {
	name    string
	command string
	kind    kind
	// since is when its first known process started. Nothing earlier is owed to it.
	since time.Time
	// lastAlive is when it was last seen running.
	lastAlive   time.Time
	established bool
	processes   []*process
	// following counts the logs that it follows.
	following int

	// readsGzip is true if it opens compressed files, and so finds by itself what it missed.
	readsGzip bool
	// ignoresGzip is true once it has left one unopened.
	ignoresGzip bool
	// ignoresCatchUp is true once it has left a catch-up file unopened for long.
	ignoresCatchUp bool
	// reopens is true if it opens a file anew for each read, so that a copy of its descriptor is soon out of date.
	reopens bool
	// quick is true if it opened the last new live file at once.
	quick bool
	// unfitUntil is set once it has missed lines.
	unfitUntil time.Time
}

func (r *reader) takesCatchUp() bool {
	return !r.kind.viewer && !r.kind.noCatchUp && !r.ignoresCatchUp && !r.readsGzip
}

func (r *reader) isRunning() bool { return len(r.processes) > 0 }

func (r *reader) hasExpired(now time.Time) bool {
	return !r.isRunning() && now.Sub(r.lastAlive) > absenceLimit
}

// process is one of a reader's.
type process struct {
	id      processID
	proc    procfs.Proc
	pidfd   int
	started time.Time
	// foundAt is when it was first seen with a log open.
	foundAt time.Time
	exited  bool
	// restarted is true if its reader had an earlier process.
	restarted bool
	start     start

	logs openLogs
	// listedAt is when logs was listed, and emptySince since when it has been empty.
	listedAt, emptySince time.Time
}

// openProcess fails unless the process's descriptors may be copied.
func openProcess(c candidate) (*process, error) {
	proc, err := procfs.NewProc(c.id.PID)
	if err != nil {
		return nil, err
	}
	pidfd, err := unix.PidfdOpen(c.id.PID, 0)
	if err != nil {
		return nil, err
	}
	p := &process{id: c.id, proc: proc, pidfd: pidfd, started: c.started}
	// The kernel checks the right before the number.
	if _, err := copyDescriptor(pidfd, -1); !errors.Is(err, unix.EBADF) {
		p.close()
		return nil, err
	}
	return p, nil
}

func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) }

func (p *process) close() {
	p.exited, p.logs = true, nil
	_ = unix.Close(p.pidfd)
}

func (p *process) isAlive() bool { return p != nil && !p.exited }

// list renews the list of its open logs, unless that is younger than maxAge.
func (p *process) list(maxAge time.Duration, now time.Time) {
	if now.Sub(p.listedAt) < maxAge {
		return
	}
	p.logs, _, _ = listOpenLogs(p.proc) // One that cannot be listed has exited, or the next search reports it.
	p.listedAt = now
	if len(p.logs) > 0 {
		p.emptySince, p.foundAt = time.Time{}, cmp.Or(p.foundAt, now)
	} else if p.emptySince.IsZero() {
		p.emptySince = now
	}
}

func (r *Readers) knowsProcess(id processID) bool {
	for _, known := range r.readers {
		if slices.ContainsFunc(known.processes, func(p *process) bool { return p.id == id }) {
			return true
		}
	}
	return false
}

// addProcess reports whether the process is new.
func (r *Readers) addProcess(c candidate, now time.Time) bool {
	if r.knowsProcess(c.id) {
		return false
	}
	p, err := openProcess(c)
	if err != nil {
		if !isGone(err) {
			r.sight.denied = c.String()
		}
		return false
	}
	name, named := r.nameOf(p, c.command, now)
	if !named {
		p.close()
		return false
	}
	r.checkProcesses(now)
	reader := r.readerNamed(name, c.command, c.started)
	p.restarted = reader.established && c.started.After(reader.since.Add(clockTick))
	reader.processes = append(reader.processes, p)
	r.node.Report.Log.Debug("found a reader", "reader", name, "pid", c.id.PID, "age", now.Sub(c.started).Round(time.Millisecond))
	reader.lastAlive, reader.ignoresCatchUp = now, reader.ignoresCatchUp && !p.restarted
	for _, l := range r.logs {
		if l.followerOf(reader) != nil {
			r.schedule(l, now)
		}
	}
	return true
}

// adoptProcess takes over a process that the last agent knew, if it still runs. A search finds it only while it has a log open.
func (r *Readers) adoptProcess(noted notedFollower, now time.Time) {
	proc, err := procfs.NewProc(noted.Process.PID)
	if err != nil || r.knowsProcess(noted.Process) || !r.node.Settings.Load().TrackReaders {
		return
	}
	if stat, err := proc.Stat(); err != nil || stat.Starttime != noted.Process.Started || stat.Comm != noted.Command {
		return
	}
	if p, err := openProcess(candidate{id: noted.Process, started: noted.Process.startTime(now)}); err == nil {
		reader := r.readerNamed(noted.Name, noted.Command, noted.Since)
		reader.processes, reader.lastAlive, p.foundAt = append(reader.processes, p), now, now
	}
}

func (r *Readers) readerNamed(name, command string, since time.Time) *reader {
	if r.readers[name] == nil {
		kind, _ := kindOf(command)
		r.readers[name] = &reader{name: name, command: command, kind: kind, since: since, quick: kind.viewer}
	}
	return r.readers[name]
}

func (r *Readers) establish(reader *reader) {
	reader.established = true
	r.node.Report.AddReader(reader.name)
}

var (
	containerID = regexp.MustCompile(`[0-9a-f]{64}`)
	// generatedSuffix is what a controller adds to a pod's name: a ReplicaSet's hash, and five random characters.
	generatedSuffix = regexp.MustCompile(`(-[bcdfghjklmnpqrstvwxz2456789]{6,10})?-[bcdfghjklmnpqrstvwxz2456789]{5}$`)
)

// nameOf returns NAMESPACE/WORKLOAD for a collector in a pod, and else its command. It reports false if it is too early to tell.
func (r *Readers) nameOf(p *process, command string, now time.Time) (string, bool) {
	fallback := strings.ToValidUTF8(clip.Name(command), "?")
	if kind, _ := kindOf(command); kind.viewer {
		return fallback, true
	}
	groups, _ := p.proc.Cgroups()
	inContainer := false
	for _, group := range groups {
		for _, id := range containerID.FindAllString(group.Path, -1) {
			if c := r.node.Index.Get(id); c != nil {
				return c.Owner.Pod.Namespace + "/" + generatedSuffix.ReplaceAllString(c.Owner.Pod.Name, ""), true
			}
			inContainer = inContainer || strings.Contains(group.Path, "pod") || strings.Contains(group.Path, "k8s")
		}
	}
	isEarly := now.Sub(p.started) < namingWait || now.Sub(r.startedAt) < namingWait
	return fallback, !inContainer || !isEarly
}

// checkProcesses forgets those that have exited, or have long had no log open.
func (r *Readers) checkProcesses(now time.Time) {
	for _, reader := range r.readers {
		if !reader.isRunning() {
			continue
		}
		reader.lastAlive = now
		count := len(reader.processes)
		reader.processes = slices.DeleteFunc(reader.processes, func(p *process) bool {
			isIdle := reader.following == 0 && !p.emptySince.IsZero() && (reader.kind.viewer || !reader.established)
			if isIdle || hasExited(p.pidfd) {
				p.close()
			}
			return p.exited
		})
		for _, l := range r.logs {
			if len(reader.processes) < count && l.followerOf(reader) != nil {
				r.schedule(l, now)
			}
		}
	}
}
