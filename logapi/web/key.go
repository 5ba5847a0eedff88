package web

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// key names a line, as NANOSECONDS/POD_UID/CONTAINER/STREAM/NUMBER. The number counts the stream's earlier matches of the
// same time. Keys sort as text in one order however the lines arrive, so a page can start exactly where another ended.
// The time alone is a key too, which comes before the lines of that time.
type key string

const timeDigits = 19

var keyPattern = regexp.MustCompile(`^[0-8]\d{18}(/|$)`)

func keyOf(line wholeLine) key {
	return key(fmt.Sprintf("%019d/%s/%s/%s/%09d", max(line.time.UnixNano(), 0), line.origin.PodUID, line.origin.Container, line.stream, line.number))
}

// parseKey lets the empty key pass.
func parseKey(text string) (key, error) {
	if text != "" && !keyPattern.MatchString(text) {
		return "", badRequest(fmt.Errorf("%.80q does not name a line", text))
	}
	return key(text), nil
}

// time is zero for the empty key.
func (k key) time() time.Time {
	if k == "" {
		return time.Time{}
	}
	nanoseconds, _ := strconv.ParseInt(string(k[:timeDigits]), 10, 64) // The pattern has checked it.
	return time.Unix(0, nanoseconds).UTC()
}
