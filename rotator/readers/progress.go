package readers

import "time"

const (
	// slowPoll is the lag above which a reader is taken to poll slowly, until it has been prompt for longer than that.
	slowPoll = time.Second
	// briefLag is the most by which a reader that keeps up is ever late.
	briefLag = 500 * time.Millisecond
	// longLag is the lag from which a reader gets time to catch up: a quarter of the lag, up to longestCatchUp.
	longLag        = 3 * time.Second
	longestCatchUp = 5 * time.Second

	// A reader that follows inotify stays within instantLag. If the lag passes stalledLag, only others are reading.
	instantLag = 60 * time.Millisecond
	stalledLag = 100 * time.Millisecond
	// stallMemory bridges the time between two polls of those others.
	stallMemory = 300 * time.Millisecond
)

// progress follows how far a live file's readers are behind. inotify tells that someone read, but not who or how far.
type progress struct {
	// readSize is the file's size at the last read, and unreadSince when it first grew past that.
	readSize    int64
	unreadSince time.Time
	// catchUpUntil is set after a long lag, since the first read does not end it.
	catchUpUntil time.Time

	pollsSlowly bool
	// promptSince and instantSince are when the reads began to stay within briefLag and instantLag.
	promptSince, instantSince time.Time
	// usuallyInstant is true once the reads have been instant for a second.
	usuallyInstant bool
	// stalledSince and stalledUntil span the time in which one of several readers seems to have stopped.
	stalledSince, stalledUntil time.Time
}

// sample takes in the file's size, and whether it was read since the last sample.
func (p *progress) sample(size int64, read, several bool, now time.Time) {
	lag := p.lag(now)
	p.noteStall(lag, several, now)
	switch {
	case read:
		p.noteRead(lag, now)
		p.readSize, p.unreadSince = size, time.Time{}
	case size > p.readSize && p.unreadSince.IsZero():
		p.unreadSince = now
	}
}

func (p *progress) lag(now time.Time) time.Duration {
	if p.unreadSince.IsZero() {
		return 0
	}
	return now.Sub(p.unreadSince)
}

func (p *progress) noteRead(lag time.Duration, now time.Time) {
	if lag > longLag {
		p.catchUp(lag, now)
	}
	if lag > briefLag || p.promptSince.IsZero() {
		p.promptSince = now
	}
	if lag > instantLag || p.instantSince.IsZero() {
		p.instantSince = now
	}
	p.pollsSlowly = lag > slowPoll || p.pollsSlowly && now.Sub(p.promptSince) <= slowPoll
	p.usuallyInstant = p.usuallyInstant || now.Sub(p.instantSince) > time.Second
}

func (p *progress) catchUp(lag time.Duration, now time.Time) {
	p.catchUpUntil = now.Add(min(lag/4, longestCatchUp))
}

func (p *progress) noteStall(lag time.Duration, several bool, now time.Time) {
	switch {
	case !several:
		p.forgetStall()
	case p.usuallyInstant && lag > stalledLag:
		if !p.isStalled(now) {
			p.stalledSince = now
		}
		p.stalledUntil = now.Add(stallMemory)
	}
}

func (p *progress) forgetStall() {
	p.usuallyInstant, p.instantSince, p.stalledUntil = false, time.Time{}, time.Time{}
}

func (p *progress) isStalled(now time.Time) bool { return now.Before(p.stalledUntil) }

// markRead sets the lag aside, for a file that has no reader or is new.
func (p *progress) markRead(size int64) { p.readSize, p.unreadSince = size, time.Time{} }
