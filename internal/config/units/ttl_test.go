package units_test

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/internal/config/units"
)

const ttlDay = 24 * time.Hour

var goodTTLs = map[string]time.Duration{
	"30s": 30 * time.Second, "5m": 5 * time.Minute, "2h": 2 * time.Hour, "3d": 3 * ttlDay, "1w": 7 * ttlDay,
	"1mo": 30 * ttlDay, "1y": 365 * ttlDay, "292y": 292 * 365 * ttlDay,
	"1y6mo2w": (365 + 180 + 14) * ttlDay, "1mo1m": 30*ttlDay + time.Minute,
	"1.5h": 90 * time.Minute, ".5d": 12 * time.Hour, "0.1s": 100 * time.Millisecond, "010m": 10 * time.Minute,
	" 2 H ": 2 * time.Hour, "1d 12h\n": 36 * time.Hour, "1MO": 30 * ttlDay, "0h5m": 5 * time.Minute,
	"30min": 30 * time.Minute, "2 weeks": 14 * ttlDay, "1 Day 2 hrs": 26 * time.Hour, "3 months": 90 * ttlDay, "1year": 365 * ttlDay,
	"1H30M": 90 * time.Minute, "1M30S": 90 * time.Second,
}

var badTTLs = map[string]string{
	"1M": "minutes or months", "1Y6M": "minutes or months", "1M2D": "minutes or months", "1D30M": "minutes or months",
	"P1M": "ISO 8601", "pt5m": "ISO 8601",
	"90": "no unit", "1h30": "no unit", "1 2h": "no unit", "1,5h": "no unit", "1.2.3h": "no unit",
	"0": "zero", "0s": "zero", "0.0h0m": "zero", "0.0000000001s": "zero",
	"-1h": "negative", " -1h": "negative",
	"300y": "too long", "200y200y": "too long", "99999999999999999999s": "too long",
	"": "not a duration", "h": "not a duration", "never": "not a duration", "1h-5m": "not a duration",
	"1h!": "not a duration", "1h x": "not a duration", "+1h": "not a duration", "1m o": "not a duration", "１h": "not a duration",
	"1hx": "not a unit", "1hs": "not a unit", "1mi": "not a unit", "5ms": "not a unit", "1e3s": "not a unit", "0x10s": "not a unit",
	strings.Repeat("1s", 100): "too many characters",
}

func TestParseTTL(t *testing.T) {
	for text, want := range goodTTLs {
		if got, err := units.ParseTTL(text); err != nil || got.Std() != want {
			t.Errorf("ParseTTL(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for text, cause := range badTTLs {
		if got, err := units.ParseTTL(text); err == nil || got != 0 || !strings.Contains(err.Error(), cause) {
			t.Errorf("ParseTTL(%q) = %v, %v; want an error with %q", text, got, err, cause)
		}
	}
}

func TestSettingsDoNotTakeTheUnitsOfTTLs(t *testing.T) {
	for _, text := range []string{"1mo", "1y", "1H30M", "1 month"} {
		if got, err := units.ParseDuration(text); err == nil {
			t.Errorf("ParseDuration(%q) = %v, want an error", text, got)
		}
	}
}

// FuzzParseTTL holds the parser to a second reading of the text, in floating point.
func FuzzParseTTL(f *testing.F) {
	for text := range goodTTLs {
		f.Add(text)
	}
	for text := range badTTLs {
		f.Add(text)
	}
	term := regexp.MustCompile(`([0-9.]+)\s*(mo|[smhdwy])(?:(?:ec|econd|in|inute|r|our|ay|k|eek|nth|ear)s?)?\s*`)
	seconds := map[string]float64{"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "mo": 2592000, "y": 31536000}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := units.ParseTTL(text)
		if err != nil {
			if got != 0 || len(err.Error()) > 500 {
				t.Fatalf("ParseTTL(%q) = %v, %v", text, got, err)
			}
			return
		}
		plain, want := strings.ToLower(strings.TrimSpace(text)), 0.0
		if junk := term.ReplaceAllString(plain, ""); junk != "" {
			t.Fatalf("ParseTTL(%q) passed over %q", text, junk)
		}
		for _, match := range term.FindAllStringSubmatch(plain, -1) {
			number, err := strconv.ParseFloat(match[1], 64)
			if err != nil {
				t.Fatalf("ParseTTL(%q) took %q for a number", text, match[1])
			}
			want += number * seconds[match[2]]
		}
		if got <= 0 || math.Abs(got.Std().Seconds()-want) > 2e-9+want*1e-12 {
			t.Fatalf("ParseTTL(%q) = %v, want %g s", text, got, want)
		}
	})
}
