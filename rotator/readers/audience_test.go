package readers

import (
	"testing"
	"time"
)

const (
	tick  = 10 * time.Millisecond
	rate  = 3 << 20
	limit = 10 << 20
	wait  = 2 * time.Minute
)

// scene is a container that writes steadily, on a clock of its own.
type scene struct {
	audience
	now  time.Time
	size int64
}

func newScene() *scene {
	start := time.Unix(1e9, 0)
	return &scene{audience: audience{fileSince: start}, now: start}
}

// pass lets time go by with that many readers, of which one reads at that interval, or none if it is zero.
func (s *scene) pass(d time.Duration, open int, readEvery time.Duration) {
	for elapsed := tick; elapsed <= d; elapsed += tick {
		s.now = s.now.Add(tick)
		s.size += int64(rate * tick.Seconds())
		s.observe(sample{size: s.size, modified: s.now, open: open, read: readEvery > 0 && elapsed%readEvery == 0, now: s.now, wait: wait})
	}
}

func (s *scene) want(t *testing.T, held bool, kubeletMaxSize int64, when string) {
	t.Helper()
	if got := s.holds(Due{Size: s.size, Rate: rate, KubeletMaxSize: kubeletMaxSize}, wait, s.now); got != held {
		t.Errorf("%s: held is %t", when, got)
	}
}

func (s *scene) rotate(own bool) (unread bool) {
	s.size = 0
	return s.leave(departure{gapless: own, exact: own, now: s.now, wait: wait})
}

func TestAPausedReaderIsHeldForAndGetsTimeToCatchUp(t *testing.T) {
	s := newScene()
	s.pass(3*time.Second, 1, tick)
	s.want(t, false, limit, "while it keeps up")
	s.pass(8*time.Second, 1, 0)
	s.want(t, true, limit, "in the pause")
	s.pass(time.Second, 1, tick)
	s.want(t, true, limit, "just after it")
	s.pass(1500*time.Millisecond, 1, tick)
	s.want(t, false, limit, "once it has caught up")
}

func TestAReaderThatPollsSlowlyLeavesThePaceToTheKubelet(t *testing.T) {
	s := newScene()
	s.pass(4*time.Second, 1, 2*time.Second)
	s.want(t, true, limit, "with the kubelet about to rotate")
	s.want(t, false, 5*limit, "with the kubelet's limit raised")
	s.pass(12*time.Second, 1, 2*time.Second)
	s.want(t, false, limit, "with no kubelet at work")
}

func TestALateArrivalIsRememberedOnlyIfTheLiveNameWasNeverAbsent(t *testing.T) {
	for _, own := range []bool{true, false} {
		s := newScene()
		s.pass(3*time.Second, 1, tick)
		s.want(t, false, limit, "at first")
		s.rotate(own)
		s.pass(5*time.Second, 0, 0)
		s.want(t, true, limit, "before it has come")
		s.pass(3*time.Second, 1, tick)
		s.want(t, own, limit, "after it has come")
	}
}

func TestAFileThatLeavesBeforeItsReaderCameIsUnreadAndStaysNeeded(t *testing.T) {
	s := newScene()
	s.pass(3*time.Second, 1, tick)
	if s.rotate(true) {
		t.Error("the first file counts as unread")
	}
	s.pass(10*time.Second, 0, 0)
	if reading := s.reading(wait, s.now); !s.rotate(false) || !reading.Lagging || s.neededFrom.IsZero() {
		t.Errorf("the second file left with %+v", reading)
	}
	s.pass(wait, 0, 0)
	if s.want(t, false, limit, "after the wait"); !s.isSettled() {
		t.Error("the reader is still waited for")
	}
}

func TestAPollingReaderDoesNotHideOneThatHasStalled(t *testing.T) {
	s := newScene()
	s.pass(3*time.Second, 2, tick)
	s.want(t, false, limit, "while both read")
	s.pass(2*time.Second, 2, 200*time.Millisecond)
	s.want(t, true, limit, "while only the polling one does")
	s.pass(time.Second, 2, tick)
	s.want(t, false, limit, "once both read again")
}
