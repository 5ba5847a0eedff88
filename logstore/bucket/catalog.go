package bucket

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// The periods that a catalog can cover, by the times in its packs' keys. An hour's replaces those within it.
// A day's has only the pods, and leaves the members to its hours.
const (
	catalogsPrefix = "catalogs/"

	slotLength = 5 * time.Minute
	dayLength  = 24 * time.Hour
	// lateness is how long after its end an hour is cataloged. S3 refuses a request from a clock that is over 15 minutes off.
	lateness = 15*time.Minute + MaxDelay
)

type period struct {
	start  time.Time
	length time.Duration
}

func periodOf(at time.Time, length time.Duration) period {
	return period{start: at.UTC().Truncate(length), length: length}
}

func (p period) end() time.Time { return p.start.Add(p.length) }

// isClosed reports whether all its packs have arrived.
func (p period) isClosed(now time.Time) bool {
	if p.length == slotLength {
		return !now.Before(p.end().Add(MaxDelay))
	}
	return !now.Before(p.end().Add(lateness))
}

// catalog is a parsed key: catalogs/KEEP/START_SECONDS_PACKS_ID[_UNTIL]. No key is written twice, so what was read of one stays true.
type catalog struct {
	keep Keep
	period
	packs int
	id    string
	until time.Time

	// written is by the bucket's clock.
	written time.Time
}

func newCatalog(keep Keep, p period, covered coverage) catalog {
	return catalog{keep: keep, period: p, packs: covered.packs, id: rand.Text()[:10], until: covered.until}
}

func (c catalog) key() string {
	key := fmt.Sprintf("%s%s/%s_%d_%d_%s", catalogsPrefix, c.keep, c.start.Format(stampLayout), c.length/time.Second, c.packs, c.id)
	if !c.until.IsZero() {
		key += "_" + c.until.UTC().Format(stampLayout)
	}
	return key
}

func parseCatalog(object Object) (c catalog, ok bool) {
	keep, name, _ := strings.Cut(strings.TrimPrefix(object.Key, catalogsPrefix), "/")
	parts := strings.Split(name, "_")
	if len(parts) < 4 || !isName(parts[3]) {
		return catalog{}, false
	}
	start, _ := time.Parse(stampLayout, parts[0])
	length, _ := time.ParseDuration(parts[1] + "s")
	if length != slotLength && length != time.Hour && length != dayLength {
		return catalog{}, false
	}
	c = catalog{period: periodOf(start, length), id: parts[3], written: object.Modified}
	c.keep, _ = ParseKeep(keep)
	c.packs, _ = strconv.Atoi(parts[2])
	if len(parts) > 4 {
		c.until, _ = time.Parse(stampLayout, parts[4])
	}
	return c, c.key() == object.Key // That refuses whatever did not parse.
}

// isBetter chooses among the catalogs that replicas wrote for one period. All replicas choose alike.
func (c catalog) isBetter(other catalog) bool {
	return cmp.Or(cmp.Compare(other.packs, c.packs), strings.Compare(c.id, other.id)) < 0
}

// lastPack expires no earlier than any of its packs.
func (c catalog) lastPack() PackKey { return PackKey{Keep: c.keep, At: c.end(), Until: c.until} }

// catalogs are those of one Keep that are in use.
type catalogs map[period]catalog

// covering returns the catalog that has the members of the packs of that time.
func (all catalogs) covering(at time.Time) (catalog, bool) {
	if c, exists := all[periodOf(at, time.Hour)]; exists {
		return c, true
	}
	c, exists := all[periodOf(at, slotLength)]
	return c, exists
}

func (all catalogs) hoursOf(day period) (hours []catalog) {
	for start := day.start; start.Before(day.end()); start = start.Add(time.Hour) {
		if c, exists := all[periodOf(start, time.Hour)]; exists {
			hours = append(hours, c)
		}
	}
	return hours
}

// hasDay reports whether the day has a catalog, and that is of all its hours.
func (all catalogs) hasDay(day period) bool {
	c, exists := all[day]
	for _, hour := range all.hoursOf(day) {
		c.packs -= hour.packs
	}
	return exists && c.packs >= 0
}
