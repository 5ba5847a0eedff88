package rules

import (
	"slices"
	"sort"
	"time"

	"github.com/sweepd/sweepd/gc/apicache"
)

// groupKey names the objects among which one rule keeps the last few.
type groupKey struct {
	groupName
	namespace string
}

type member struct {
	key     apicache.Key
	group   groupKey
	created time.Time
}

// groups ranks objects by their age, for keepLast. It is not safe for concurrent use.
type groups struct {
	members map[apicache.Key]*member
	// byAge holds each group's members, the oldest first.
	byAge map[groupKey][]*member
}

func newGroups() *groups {
	return &groups{members: map[apicache.Key]*member{}, byAge: map[groupKey][]*member{}}
}

// cutoff returns the creation time of the oldest of a group's last few, or zero if it has fewer.
// Only what is older may go: times are whole seconds, and of two alike either may be the newer.
func (g *groups) cutoff(group groupKey) time.Time {
	members := g.byAge[group]
	if len(members) == 0 || len(members) < group.rule.KeepLast {
		return time.Time{}
	}
	return members[len(members)-group.rule.KeepLast].created
}

// move puts an object in a group, or in none for a zero one. It returns the objects that it pushes out of the last few.
func (g *groups) move(key apicache.Key, group groupKey, created time.Time) (displaced []apicache.Key) {
	if old := g.members[key]; old != nil && old.group == group && old.created.Equal(created) {
		return nil
	} else if old != nil {
		g.remove(old)
	}
	if group == (groupKey{}) {
		return nil
	}
	before, added := g.cutoff(group), &member{key, group, created}
	members := slices.Insert(g.byAge[group], firstFrom(g.byAge[group], created.Add(1)), added)
	g.members[key], g.byAge[group] = added, members
	for _, m := range members[firstFrom(members, before):firstFrom(members, g.cutoff(group))] {
		displaced = append(displaced, m.key)
	}
	return displaced
}

func (g *groups) remove(m *member) {
	members := g.byAge[m.group]
	i := firstFrom(members, m.created)
	i += slices.Index(members[i:], m)
	delete(g.members, m.key)
	if g.byAge[m.group] = slices.Delete(members, i, i+1); len(members) == 1 {
		delete(g.byAge, m.group)
	}
}

// firstFrom returns the index of the first member that was created at that time or later.
func firstFrom(members []*member, at time.Time) int {
	return sort.Search(len(members), func(i int) bool { return !members[i].created.Before(at) })
}
