package rules

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/gc/policy"
	"github.com/sweepd/sweepd/internal/config"
)

// An object is before its group's cutoff exactly if keepLast others are newer, and each that becomes so is reported.
func TestKeepLastAgreesWithCounting(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		r := &policy.Rule{Rule: config.Rule{KeepLast: rapid.IntRange(1, 3).Draw(t, "keepLast")}}
		choices := []groupKey{{}, {groupName{r, "a"}, ""}, {groupName{r, "a"}, ""}, {groupName{r, "b"}, ""}}
		g, model, wasSurplus := newGroups(), map[apicache.Key]member{}, map[apicache.Key]bool{}
		for range 60 {
			moved := member{
				key:     apicache.Key{Name: fmt.Sprint(rapid.IntRange(0, 9).Draw(t, "name"))},
				group:   rapid.SampledFrom(choices).Draw(t, "group"),
				created: time.Unix(rapid.Int64Range(1, 6).Draw(t, "created"), 0),
			}
			model[moved.key] = moved
			displaced := append(g.move(moved.key, moved.group, moved.created), moved.key)
			for key, m := range model {
				newer := 0
				for _, other := range model {
					if m.group != (groupKey{}) && other.group == m.group && other.created.After(m.created) {
						newer++
					}
				}
				surplus := m.created.Before(g.cutoff(m.group))
				if surplus != (newer >= r.KeepLast) || surplus && !wasSurplus[key] && !slices.Contains(displaced, key) {
					t.Fatalf("%s has %d newer, is surplus: %t, and the displaced are %v", key, newer, surplus, displaced)
				}
				wasSurplus[key] = surplus
			}
		}
	})
}
