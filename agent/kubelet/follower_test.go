package kubelet

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
)

// scripted stands for a kubelet in outages of many minutes. The end-to-end tests have the real one.
type scripted struct {
	mu     sync.Mutex
	limits config.LogLimits
	err    error
	asked  int
	*Client
}

func (s *scripted) Settings(context.Context) (Settings, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked++
	return Settings{Limits: s.limits}, s.err
}

// set returns how often it has been asked since the last call.
func (s *scripted) set(size units.Size, files int, err error) (asked int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	asked = s.asked
	s.limits, s.err, s.asked = config.LogLimits{MaxSize: size, MaxFiles: files}, err, 0
	return asked
}

// follow returns a function that lets time pass, and checks the limits that the last call of changed saw.
func follow(t *testing.T, kubelet *scripted, hangups chan struct{}) func(time.Duration, string) {
	kubelet.Client = &Client{hangups: hangups}
	f := NewFollower(kubelet, slog.New(slog.DiscardHandler))
	var mu sync.Mutex
	var told Answer
	go f.Run(t.Context(), func() {
		mu.Lock()
		defer mu.Unlock()
		told = f.Answer()
	})
	return func(wait time.Duration, want string) {
		t.Helper()
		time.Sleep(wait)
		synctest.Wait()
		mu.Lock()
		defer mu.Unlock()
		limits := Resolve(config.DefaultAgent(), told)
		got := limits.String()
		if limits.Asking {
			got = "asking; " + got
		}
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

const (
	unknown = "asking; containerLogMaxSize unknown, containerLogMaxFiles unknown: no"
	gaveUp  = "containerLogMaxSize unknown, containerLogMaxFiles unknown: no"
	learnt  = "containerLogMaxSize 50Mi (kubelet), containerLogMaxFiles 7 (kubelet)"
)

var errNo = errors.New("no")

func TestALimitStaysUnknownHoweverLongAFailureLasts(t *testing.T) {
	for grace, err := range map[time.Duration]error{refusalGrace: refused(errNo), outageGrace: errNo} {
		synctest.Test(t, func(t *testing.T) {
			kubelet := &scripted{err: err}
			after := follow(t, kubelet, nil)
			after(grace-time.Second, unknown)
			after(min(grace/4, slowRetry)+time.Second, gaveUp)
			kubelet.set(0, 0, err)
			after(time.Hour, gaveUp)
			if asked := kubelet.set(50*units.Mi, 7, nil); asked > 35 {
				t.Errorf("asked %d times in an hour", asked)
			}
			after(slowRetry, learnt)
		})
	}
}

func TestAnOutageDoesNotCountTowardsARefusalsGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kubelet := &scripted{err: errNo}
		after := follow(t, kubelet, nil)
		after(40*time.Second, unknown)
		kubelet.set(0, 0, refused(errNo))
		after(40*time.Second, unknown)
	})
}

func TestLearntLimitsOutlastAnOutageAndFollowARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kubelet, hangups := &scripted{err: lasting(errNo)}, make(chan struct{}, 1)
		after := follow(t, kubelet, hangups)
		after(0, gaveUp)
		kubelet.set(50*units.Mi, 7, nil)
		after(time.Minute, learnt)

		kubelet.set(0, 0, syscall.ECONNREFUSED)
		hangups <- struct{}{}
		after(time.Hour, learnt)
		kubelet.set(units.Mi, 3, nil)
		after(quickRetry, "containerLogMaxSize 1Mi (kubelet), containerLogMaxFiles 3 (kubelet)")
	})
}

func TestASettingWinsOverTheKubelet(t *testing.T) {
	settings := config.DefaultAgent()
	settings.ContainerLogMaxFiles = new(9)
	for want, answer := range map[string]Answer{
		"containerLogMaxSize unknown, containerLogMaxFiles 9 (setting)":        {},
		"containerLogMaxSize 50Mi (kubelet), containerLogMaxFiles 9 (setting)": {Settings: Settings{Limits: config.LogLimits{MaxSize: 50 * units.Mi, MaxFiles: 7}}},

		"containerLogMaxSize unknown, containerLogMaxFiles 9 (setting): the kubelet's containerLogMaxSize is below 1Ki": answerOf(
			Settings{Limits: config.LogLimits{MaxFiles: 7}}, nil, false),
	} {
		if got := Resolve(settings, answer).String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
