package units

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"
)

// Duration is a span of time, written as in Go, with d and w besides.
type Duration time.Duration

var (
	durationTerm  = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*([A-Za-zµ]*)\s*`)
	durationUnits = map[string]time.Duration{
		"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "ms": time.Millisecond,
		"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour,
	}
)

// ParseDuration reads a duration that is zero or more, such as 90s, 1.5h or 1w2d.
func ParseDuration(text string) (Duration, error) {
	text = strings.TrimSpace(text)
	switch {
	case text == "0":
		return 0, nil
	case strings.HasPrefix(text, "-"):
		return 0, fmt.Errorf("%q is negative", text)
	}
	total := new(big.Rat)
	for rest := text; ; {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil {
			return 0, fmt.Errorf("%q is not a duration: write a number and a unit, such as 30s, 12h or 7d", text)
		}
		unit, known := durationUnits[strings.ToLower(term[2])]
		switch {
		case term[2] == "":
			return 0, fmt.Errorf("%q: %s has no unit: add ms, s, m, h, d or w", text, term[1])
		case term[2] == "M":
			return 0, fmt.Errorf("%q: M could mean minutes or months: write m for minutes, or use d", text)
		case !known:
			return 0, fmt.Errorf("%q: %s is not a unit: use ms, s, m, h, d or w", text, term[2])
		}
		number, _ := new(big.Rat).SetString(term[1]) // The pattern admits only decimals.
		total.Add(total, number.Mul(number, big.NewRat(int64(unit), 1)))
		if rest = rest[len(term[0]):]; rest == "" {
			break
		}
	}
	nanoseconds := new(big.Int).Quo(total.Num(), total.Denom())
	if !nanoseconds.IsInt64() {
		return 0, fmt.Errorf("%q is too long", text)
	}
	return Duration(nanoseconds.Int64()), nil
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
