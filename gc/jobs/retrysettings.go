package jobs

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sweepd/sweepd/internal/config/units"
)

const (
	attemptsKey     = "sweepd.io/retry-attempts"
	intervalKey     = "sweepd.io/retry-interval"
	untilSuccessKey = "sweepd.io/retry-until-success"
	stateKey        = "sweepd.io/retry-state"
)

// settings are what a CronJob's annotations ask for.
type settings struct {
	attempts     int
	interval     time.Duration
	untilSuccess bool
	// problem says what is wrong with the annotations, if anything is.
	problem string
}

func settingsOf(annotations map[string]string, maxAttempts int) settings {
	s := settings{interval: time.Minute, untilSuccess: true}
	var problems []string
	read := func(key string, parse func(text string) error) {
		if text := strings.TrimSpace(annotations[key]); text != "" {
			if err := parse(text); err != nil {
				problems = append(problems, fmt.Sprintf("%s: %v", key, err))
			}
		}
	}
	read(attemptsKey, func(text string) error {
		attempts, err := strconv.ParseUint(text, 10, 31)
		if err != nil && !errors.Is(err, strconv.ErrRange) {
			return fmt.Errorf("%.64q is not a whole number, 0 or more", text)
		}
		s.attempts = min(int(attempts), maxAttempts)
		return nil
	})
	read(intervalKey, func(text string) error {
		interval, err := units.ParseDuration(text)
		s.interval = interval.Std()
		return err
	})
	read(untilSuccessKey, func(text string) (err error) {
		s.untilSuccess, err = units.ParseSwitch(text)
		return err
	})
	if strings.TrimSpace(annotations[attemptsKey]) == "" && annotations[intervalKey]+annotations[untilSuccessKey] != "" {
		problems = append(problems, attemptsKey+" is missing, so the other retry annotations do nothing")
	}
	s.problem = strings.Join(problems, "; ")
	return s
}
