package bucket

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	// PacksPrefix has a folder for each Keep.
	PacksPrefix = "packs/"
	// PutTimeout is how long an upload may take.
	PutTimeout = 3 * time.Minute
	// MaxDelay is how long after the time in its key a pack may appear. It allows for clocks that differ.
	MaxDelay = PutTimeout + 2*time.Minute

	stampLayout = "20060102T150405Z"
	hourLayout  = "20060102/15/"
	packSuffix  = ".gz"
)

// Keep says how long a pack is kept. The zero value is for as long as bucket.ttl.
type Keep struct {
	// Age is the lines' containerLogMaxAge in whole seconds, or zero. Older lines are never to be shown.
	Age time.Duration
	// Hold is true for copies that outlast bucket.ttl.
	Hold bool
}

// String returns ttl, age-3600s, hold or hold-age-3600s.
func (k Keep) String() string {
	age := fmt.Sprintf("age-%ds", int64(k.Age/time.Second))
	switch {
	case k.Hold && k.Age > 0:
		return "hold-" + age
	case k.Hold:
		return "hold"
	case k.Age > 0:
		return age
	}
	return "ttl"
}

// ParseKeep is the reverse of String.
func ParseKeep(name string) (Keep, bool) {
	_, age, _ := strings.Cut(name, "age-")
	seconds, _ := strconv.ParseUint(strings.TrimSuffix(age, "s"), 10, 33)
	k := Keep{Age: time.Duration(seconds) * time.Second, Hold: strings.HasPrefix(name, "hold")}
	return k, k.String() == name
}

// Prefix starts the keys of all its packs.
func (k Keep) Prefix() string { return PacksPrefix + k.String() + "/" }

// HourPrefix starts the keys of the packs that were sent in the hour of at.
func (k Keep) HourPrefix(at time.Time) string { return k.Prefix() + at.UTC().Format(hourLayout) }

// PackKey is a parsed key: packs/KEEP/YYYYMMDD/HH/AT_NODE_ID[_UNTIL].gz. Its times are in whole seconds.
type PackKey struct {
	Keep Keep
	// At is when the upload began. The lines may be much older.
	At   time.Time
	Node string
	// ID tells apart the packs that a node sends in one second.
	ID string
	// Until is when the hold ends, or the newest line passes its age limit, whichever is first. It is zero with neither.
	Until time.Time
}

func (k PackKey) String() string {
	fields := []string{k.At.UTC().Format(stampLayout), k.Node, k.ID}
	if !k.Until.IsZero() {
		fields = append(fields, k.Until.UTC().Format(stampLayout))
	}
	return k.Keep.HourPrefix(k.At) + strings.Join(fields, "_") + packSuffix
}

// ParsePackKey is the reverse of String. It is false for any other key.
func ParsePackKey(key string) (k PackKey, ok bool) {
	folders := strings.Split(key, "/")
	if len(folders) != 5 {
		return PackKey{}, false
	}
	fields := strings.Split(strings.TrimSuffix(folders[4], packSuffix), "_")
	if len(fields) < 3 || fields[1] == "" {
		return PackKey{}, false
	}
	k.Keep, _ = ParseKeep(folders[1])
	k.At, _ = time.Parse(stampLayout, fields[0])
	k.Node, k.ID = fields[1], fields[2]
	if len(fields) > 3 {
		k.Until, _ = time.Parse(stampLayout, fields[3])
	}
	return k, k.String() == key // That refuses whatever did not parse.
}

// Expires returns when the pack is to be deleted under a bucket.ttl, or zero for never.
func (k PackKey) Expires(ttl time.Duration) time.Time {
	until := k.Until
	if until.IsZero() && k.Keep.Age > 0 {
		until = k.At.Add(k.Keep.Age)
	}
	if ttl > 0 && !k.Keep.Hold && (until.IsZero() || k.At.Add(ttl).Before(until)) {
		return k.At.Add(ttl)
	}
	return until
}
