package units

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"
)

// Duration is a span of time, written as in Go, with d and w besides.
type Duration time.Duration

const day = 24 * time.Hour

// grammar is one way to write durations: a sum of terms, each a decimal number and a unit.
type grammar struct {
	units map[string]time.Duration
	// unitList and months are advice for error messages.
	unitList, months string
	// clockMinutes admits a capital M next to hours or seconds, where it cannot mean months.
	clockMinutes bool
}

var (
	durationTerm   = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*([A-Za-zµ]*)\s*`)
	settingGrammar = grammar{
		units: map[string]time.Duration{
			"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "ms": time.Millisecond,
			"s": time.Second, "m": time.Minute, "h": time.Hour, "d": day, "w": 7 * day,
		},
		unitList: "ms, s, m, h, d or w", months: "or use d",
	}
	ttlGrammar = grammar{
		units: map[string]time.Duration{
			"s": time.Second, "m": time.Minute, "h": time.Hour, "d": day, "w": 7 * day, "mo": 30 * day, "y": 365 * day,
		},
		unitList: "s, m, h, d, w, mo or y", months: "or mo for months", clockMinutes: true,
	}
)

// unitWords are the units written out. Each may end in s.
var unitWords = map[string]string{
	"sec": "s", "second": "s", "min": "m", "minute": "m", "hr": "h", "hour": "h",
	"day": "d", "wk": "w", "week": "w", "month": "mo", "yr": "y", "year": "y",
}

func shortUnit(unit string) string {
	unit = strings.ToLower(unit)
	return cmp.Or(unitWords[strings.TrimSuffix(unit, "s")], unit)
}

// ParseDuration reads a duration that is zero or more, such as 90s, 1.5h, 1w2d or 30 minutes.
func ParseDuration(text string) (Duration, error) {
	if text = strings.TrimSpace(text); text == "0" {
		return 0, nil
	}
	if len(text) > maxSettingLength {
		return 0, fmt.Errorf("%.20q... has too many characters for a duration", text)
	}
	return settingGrammar.parse(text)
}

// These bound the work and the error message: an annotation can hold 256 KiB, and a file more.
const (
	maxTTLLength     = 64
	maxSettingLength = 256
)

// ParseTTL reads a lifetime that is more than zero, such as 2h, 1.5d or 1y 6mo.
// A month is 30 days and a year 365.
func ParseTTL(text string) (Duration, error) {
	switch text = strings.TrimSpace(text); {
	case len(text) > maxTTLLength:
		return 0, fmt.Errorf("%.20q... has too many characters for a duration", text)
	case isoDuration.MatchString(text):
		return 0, fmt.Errorf("%q is ISO 8601, where M means both months and minutes: write it like 1mo, 7d or 30m", text)
	}
	ttl, err := ttlGrammar.parse(text)
	if text == "0" || err == nil && ttl == 0 {
		return 0, fmt.Errorf("%q is zero, which could mean never or at once", text)
	}
	return ttl, err
}

var isoDuration = regexp.MustCompile(`^(?i)PT?\d`)

func (g grammar) parse(text string) (Duration, error) {
	if strings.HasPrefix(text, "-") {
		return 0, fmt.Errorf("%q is negative", text)
	}
	total := new(big.Rat)
	for rest, previous := text, time.Duration(0); ; {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil {
			return 0, fmt.Errorf("%q is not a duration: write a number and a unit, such as 30s, 12h or 7d", text)
		}
		rest = rest[len(term[0]):]
		unit, known := g.units[shortUnit(term[2])]
		switch {
		case term[2] == "":
			return 0, fmt.Errorf("%q: %s has no unit: add %s", text, term[1], g.unitList)
		case term[2] == "M" && (!g.clockMinutes || !onClock(previous, rest)):
			return 0, fmt.Errorf("%q: M could mean minutes or months: write m for minutes, %s", text, g.months)
		case !known:
			return 0, fmt.Errorf("%q: %s is not a unit: use %s", text, term[2], g.unitList)
		}
		number, _ := new(big.Rat).SetString(term[1]) // The pattern admits only decimals.
		total.Add(total, number.Mul(number, big.NewRat(int64(unit), 1)))
		if previous = unit; rest == "" {
			break
		}
	}
	nanoseconds := new(big.Int).Quo(total.Num(), total.Denom())
	if !nanoseconds.IsInt64() {
		return 0, fmt.Errorf("%q is too long", text)
	}
	return Duration(nanoseconds.Int64()), nil
}

// onClock reports whether a term follows hours, as in 1H30M, or opens with seconds next, as in 1M30S.
func onClock(previous time.Duration, rest string) bool {
	next := durationTerm.FindStringSubmatch(rest)
	return previous == time.Hour || previous == 0 && next != nil && strings.EqualFold(next[2], "s")
}

// Std returns d as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String writes 1m and 24h where Go would write 1m0s and 24h0m0s.
func (d Duration) String() string {
	text := d.Std().String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error { return assign(d, ParseDuration, text) }
