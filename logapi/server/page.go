package server

import (
	"cmp"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logstore/bucket"
	"github.com/sweepd/sweepd/logstore/filter"
)

const (
	// pageMembers is how many members a read from the oldest line on lists at a time.
	pageMembers = allMembers / 32
	// ownMembers is how many a read can list when other reads have taken all of allMembers.
	ownMembers = 256
)

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.attempt, other.attempt), p.place.Compare(other.place))
}

func positionOf(m bucket.Stored) position { return position{m.Attempt, m.Place} }

// page keeps some of the members after a position, so that a read's memory does not grow with the history.
type page struct {
	from position
	// given is how far earlier pages went. The members up to there do not count towards the size.
	given position
	size  int
	// isTail makes it keep the last members, and not the first. isTrimmed is set once it has left one out.
	isTail, isTrimmed bool
	// pool has a unit for each member beyond ownMembers. reserved is the page's share of it.
	pool     *semaphore.Weighted
	reserved int

	members []bucket.Stored
	// cut is where the first member starts that there was no room for. It is nil if the page has them all.
	cut *position
}

// newPage returns a page for a read from a position on.
func (s *storage) newPage(from, given position, tail int, lines filter.Filter) page {
	p := page{from: from, given: given, size: s.pageSize, isTail: tail >= 0, pool: s.members}
	if p.isTail && lines.HasPatterns() {
		p.size = maxMembers // The last matches may be anywhere.
	} else if p.isTail {
		p.size = min(p.size+2*min(tail, maxMembers), maxMembers)
	}
	return p
}

// add takes the members in any order.
func (p *page) add(m bucket.Stored) {
	if p.from.compare(position{m.Attempt, m.End()}) >= 0 || !p.covers(positionOf(m)) {
		return
	}
	if p.given.compare(position{m.Attempt, m.End()}) >= 0 {
		p.size++
	}
	if p.members = append(p.members, m); p.hasRoom() {
		return
	}
	p.sort()
	kept := len(p.members) * 7 / 8
	if p.isTail {
		p.members = slices.Delete(p.members, 0, len(p.members)-kept)
		p.from, p.isTrimmed = positionOf(p.members[0]), true
		return
	}
	p.cut = new(positionOf(p.members[kept]))
	p.members = slices.Delete(p.members, kept, len(p.members))
}

func (p *page) sort() {
	slices.SortFunc(p.members, func(a, b bucket.Stored) int { return positionOf(a).compare(positionOf(b)) })
}

// mayLack reports whether one of the last lines may be in a member that was left out. A member with a word filter ends a line.
func (p *page) mayLack(tail int, lines filter.Filter) bool {
	if !p.isTrimmed || lines.HasPatterns() {
		return p.isTrimmed
	}
	p.sort()
	var end position
	for _, m := range p.members {
		if positionOf(m).compare(end) >= 0 && m.Filter.Size > 0 && lines.Contains(m.First) && lines.Contains(m.Last) {
			end, tail = position{m.Attempt, m.End()}, tail-1
		}
	}
	return tail >= 0
}

// hasRoom reports whether the last member may stay.
func (p *page) hasRoom() bool {
	if len(p.members) > p.size {
		return false
	}
	if len(p.members) > ownMembers+p.reserved && p.pool.TryAcquire(1) {
		p.reserved++
	}
	return len(p.members) <= ownMembers+p.reserved
}

// covers reports whether the page has all the members that start at that position.
func (p *page) covers(start position) bool { return p.cut == nil || start.compare(*p.cut) < 0 }

// stretches returns those of a node that belong to the page, if earlier pages have given all up to a position.
func (p *page) stretches(all []logapi.Stretch, given position) (own []logapi.Stretch) {
	isCovered := false
	for _, s := range all {
		isCovered = isCovered && s.Continues || p.covers(position{s.Attempt, startOf(s)})
		if isCovered && given.compare(position{s.Attempt, endOf(s)}) < 0 {
			own = append(own, s)
		}
	}
	return own
}

func (p *page) release() {
	if p.reserved > 0 {
		p.pool.Release(int64(p.reserved))
	}
	*p = page{}
}

// turn is where one page's steps end, and the next page takes over.
type turn struct {
	// The next page starts at from, and reads up to given in silence.
	from, given position
}

// turnAfter makes the next page repeat the last parts, so that a line of several records crosses whole.
func turnAfter(last *step, end position) *turn {
	if len(last.parts) == 0 {
		return &turn{from: end, given: end}
	}
	first := len(last.parts) - 1
	for first > 0 && len(last.parts)-first < leadParts && last.parts[first].continues && last.parts[first-1].Attempt == end.attempt {
		first--
	}
	from := positionOf(*last.parts[first].Stored)
	from.place.Offset += last.parts[first].skip
	last.continued = true
	return &turn{from: from, given: end}
}

// lead returns how many of a part's first bytes an earlier page has given.
func (p part) lead(given position) int64 {
	if given.compare(position{p.Attempt, p.End()}) >= 0 {
		return p.Length
	}
	if given.compare(positionOf(*p.Stored)) > 0 {
		return given.place.Offset - p.Place.Offset - p.skip
	}
	return 0
}
