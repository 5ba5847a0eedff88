package telemetry

// Reason is that of a notice to a pod's owner, and of its Event.
type Reason string

// The reasons.
const (
	InvalidLogAnnotation Reason = "InvalidLogAnnotation"
	LogsDropped          Reason = "LogsDropped"
	ReaderLagging        Reason = "ReaderLagging"
	ReaderMissedLines    Reason = "ReaderMissedLines"
	LoudContainer        Reason = "LoudContainer"
	LogLimitsChanged     Reason = "LogLimitsChanged"
	LogsHeld             Reason = "LogsHeld"
	LogHoldFailed        Reason = "LogHoldFailed"
	LogsNotUploaded      Reason = "LogsNotUploaded"
)

// IsNormal is false for a warning.
func (r Reason) IsNormal() bool { return r == LogLimitsChanged || r == LogsHeld }

// Recurs is true if notices keep coming for as long as their cause lasts.
func (r Reason) Recurs() bool {
	return r == LogsDropped || r == ReaderLagging || r == ReaderMissedLines || r == LogsNotUploaded
}
