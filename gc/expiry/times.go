package expiry

import (
	"fmt"
	"strings"
	"time"
)

// timeLayouts are those of ISO 8601 with a zone, which people and date(1) write. Seconds may have a fraction.
var timeLayouts = func() (layouts []string) {
	for _, clock := range []string{"15:04:05", "15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"} {
			layouts = append(layouts, "2006-01-02T"+clock+zone)
		}
	}
	return layouts
}()

// parseTime reads RFC 3339, also with small letters, a space for T, no seconds, or an offset without its colon.
func parseTime(text string) (at time.Time, err error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	if date := len(time.DateOnly); len(text) > date && text[date] == ' ' {
		text = text[:date] + "T" + text[date+1:]
	}
	for _, layout := range timeLayouts {
		if at, err = time.Parse(layout, text); err == nil {
			break
		}
	}
	return at, err
}

// parseExpires reads a time, or a date, which means its first moment in UTC.
func parseExpires(text string) (time.Time, error) {
	at, err := parseTime(text)
	if err != nil {
		at, err = time.Parse(time.DateOnly, strings.TrimSpace(text))
	}
	switch {
	case err != nil:
		return at, fmt.Errorf("%.64q is neither a date like 2031-12-24 nor a time with its zone like 2031-12-24T18:00:00Z", text)
	case at.Unix() <= 0:
		return at, fmt.Errorf("%.64q is a zero time, as from a template that lacks its value", text)
	}
	return roundUp(at), nil
}

// formatTime writes to the millisecond: whole seconds would make a lease early, or up to a second late.
func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.999Z07:00") }

// roundUp returns the first time from t on that formatTime can write.
func roundUp(t time.Time) time.Time { return t.Add(time.Millisecond - 1).Truncate(time.Millisecond) }
