package readers

import "time"

const (
	// firstScanTime is how long a restarted collector's first offsets are gathered before they are judged together.
	firstScanTime = 300 * time.Millisecond
	// startupReads is about what a small collector reads besides logs as it starts. Less than that proves nothing.
	startupReads = 128 << 10
	// mostStartupReads applies to one that is likely to have skipped. Fluent Bit reads more than startupReads even with few settings.
	mostStartupReads = 4 << 20
)

// doubt is a part of a file that a restarted collector is past. One with checkpoints has read it. Others start at the
// end, which an offset cannot tell from that. But a process that has read fewer bytes in all cannot have read these.
type doubt struct {
	span
	process *process
	// unknown is true if the collector never had this file before, and so has no checkpoint for it.
	unknown bool
}

// start sums up the doubts about one process, over all logs.
type start struct {
	known, unknown int64
	// read is what the process had read by the last of them, and at when that was.
	read int64
	at   time.Time
}

// noteFirstMove takes in the first offset that a process shows in a file, beyond the one that was known.
func (l *log) noteFirstMove(f *follower, file *file, p *process, offset int64, now time.Time) {
	progress := file.progressOf(f)
	// A follower that is new to an older log has no known offset to start from.
	isOwed := !f.isNew || file.start.After(l.owedSince(f.reader, now))
	if !p.restarted || !isOwed || progress.doubt != nil || file.start.IsZero() || file.start.After(p.foundAt) {
		return
	}
	d := &doubt{span: span{From: progress.offset, To: offset}, process: p, unknown: progress.offset == 0}
	if d.unknown {
		p.start.unknown += d.To - d.From
	} else {
		p.start.known += d.To - d.From
	}
	p.start.read, p.start.at = bytesRead(p.proc), now
	if d.unknown && f.reader.kind.resumesByPath && f.wasAttached {
		d.To = min(d.To, f.lastOffset+4*sampleBytes)
	}
	progress.doubt = d
}

// judge decides whether the doubtful part was skipped, once it is time, and reports whether it was.
func (p *progress) judge(who kind, now time.Time) (skipped bool) {
	d := p.doubt
	if d == nil || now.Sub(d.process.start.at) < firstScanTime {
		return false
	}
	s := d.process.start
	// A known offset is a little older than the collector's checkpoint, so it need not have read all of that part.
	skipsKnown := s.read < s.known/2
	isStarting := s.at.Sub(d.process.foundAt) < slowest
	provesNothing := s.unknown < startupReads || who.startsAtEnd && s.unknown < mostStartupReads
	skipsUnknown := skipsKnown || s.read < s.unknown || isStarting && provesNothing
	skipped = d.unknown && skipsUnknown || !d.unknown && skipsKnown
	if skipped {
		p.skipped = append([]span{d.span}, p.skipped...)
	}
	p.doubt = nil
	return skipped
}
