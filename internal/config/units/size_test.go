package units

import (
	"strings"
	"testing"
	"time"
)

func TestSizesReadBack(t *testing.T) {
	for text, want := range map[string]Size{
		"0": 0, "0Mi": 0, "10Mi": 10 << 20, " 1.5Gi ": 3 << 29, "10M": 10e6, "500k": 500e3, "10485760": 10 << 20, "1e6": 1e6, "1025": 1025, "0.1Ki": 103, "2Ti": 2 << 40,
	} {
		got, err := ParseSize(text)
		again, errAgain := ParseSize(got.String())
		if got != want || again != want || err != nil || errAgain != nil {
			t.Errorf("%q is %d (%v), and %d (%v) once written as %s; want %d", text, got, err, again, errAgain, got, want)
		}
	}
}

func TestBadSizesNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"10MB":        "MB is not a Kubernetes unit: did you mean 10Mi",
		"10MiB":       "did you mean 10Mi",
		"10mi":        "did you mean 10Mi",
		"512K":        "did you mean 512Ki",
		"10 Mi":       "has a space before its unit: write 10Mi",
		"10m":         "a thousandth of a byte: did you mean 10Mi",
		"10u":         "a fraction of a byte",
		"10":          "means 10 bytes: did you mean 10Mi",
		"10bytes":     "use Ki, Mi, Gi or Ti",
		"-1Mi":        "negative",
		"9Ei":         "too large",
		"1e99":        "too large",
		"1e999999999": "not a size",
		"1,5Gi":       "not a size",
		"":            "not a size",
	} {
		size := Mi
		if err := size.UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || size != Mi {
			t.Errorf("%q: got %v and %s, want %q and the old value", text, err, size, want)
		}
	}
}

func TestRounded(t *testing.T) {
	for size, want := range map[Size]string{0: "0B", 1023: "1023B", Ki: "1.0Ki", 1536 * Ki: "1.5Mi", 1<<63 - 1: "8.0Ei"} {
		if got := size.Rounded(); got != want {
			t.Errorf("%d: got %s, want %s", size, got, want)
		}
	}
}

func TestShare(t *testing.T) {
	for text, want := range map[string]Share{"10%": {Percent: 10}, "2.5 %": {Percent: 2.5}, "5Gi": {Size: 5 * Gi}, "0": {}, "0%": {}} {
		if got, err := parseShare(text); got != want || err != nil {
			t.Errorf("%q: got %+v, %v; want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{"100%", "-1%", "NaN%", "%", "10", "0.1"} {
		if _, err := parseShare(text); err == nil || !strings.Contains(err.Error(), "percentage") {
			t.Errorf("%q: got %v, want an error that mentions percentages", text, err)
		}
	}
}

func TestSettingDurationsReadBack(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30min": 30 * time.Minute, "2 weeks": 14 * day, "5 Secs": 5 * time.Second,
		"0": 0, "0s": 0, "5ms": 5 * time.Millisecond, "1m0s": time.Minute, "1.5h": 90 * time.Minute, "1h10s": 3610 * time.Second, "1w2d": 216 * time.Hour,
	} {
		got, err := ParseDuration(text)
		again, errAgain := ParseDuration(got.String())
		if got.Std() != want || again != got || err != nil || errAgain != nil {
			t.Errorf("%q is %s (%v), and then %s (%v); want %s", text, got, err, again, errAgain, want)
		}
	}
	for text, want := range map[string]string{"10": "no unit", "-1h": "negative", "1M": "minutes or months", "99999w": "too long", "soon": "not a duration"} {
		if _, err := ParseDuration(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
