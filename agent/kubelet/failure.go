package kubelet

import (
	"errors"
	"time"
)

// How long a failure must last before the agent stops waiting for an answer, and becomes ready without one.
const (
	// refusalGrace outlasts the 30 s for which a kubelet remembers a refusal, as of a role that was just being made.
	refusalGrace = 45 * time.Second
	// outageGrace is for a kubelet or an API server that is down.
	outageGrace = 10 * time.Minute
)

// failure is an error that is not an outage.
type failure struct {
	error
	grace time.Duration
}

func (f failure) Unwrap() error { return f.error }

// lasting marks an error that asking again will not mend.
func lasting(err error) error { return failure{error: err} }

// refused marks an error that is likely to last.
func refused(err error) error { return failure{error: err, grace: refusalGrace} }

func graceOf(err error) time.Duration {
	if known, ok := errors.AsType[failure](err); ok {
		return known.grace
	}
	return outageGrace
}
