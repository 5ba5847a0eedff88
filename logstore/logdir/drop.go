package logdir

import "errors"

// ErrStillWritten means that the runtime has not yet closed a rotated file.
var ErrStillWritten = errors.New("the runtime still has the file open")

// Drop removes a rotated file in all its forms, and returns the bytes removed.
// It fails with ErrStillWritten rather than let lines go into a deleted file.
func (d *Dir) Drop(segment Segment) (int64, error) {
	if segment.Plain != nil {
		holders, err := d.Holders(segment.Stem)
		if IgnoreGone(err) != nil {
			return 0, err
		}
		if err == nil && holders == Writers {
			return 0, ErrStillWritten
		}
	}
	// By name, plain first, since it may have been compressed after the listing.
	var removed int64
	for _, name := range []string{segment.Stem, segment.Stem + gzipSuffix} {
		file, err := d.Stat(name)
		if err == nil {
			err = d.Remove(name)
		}
		if err == nil {
			removed = max(removed, file.Size)
		} else if IgnoreGone(err) != nil && !errors.Is(err, ErrNotRegular) {
			return removed, err
		}
	}
	return removed, nil
}
