package config

// Threshold is the least that must be free of a filesystem's bytes or inodes: the larger of an amount and a percentage.
type Threshold struct {
	Amount  int64
	Percent float64
}

// Of returns the threshold for a filesystem that has that many.
func (t Threshold) Of(capacity int64) int64 {
	return max(t.Amount, int64(float64(capacity)*t.Percent/100))
}
