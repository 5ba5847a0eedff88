package readers

import (
	"os/exec"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/sweepd/sweepd/test/program"
)

// One that opens a log just after a search, and before the log is watched, causes no event.
func TestAProcessThatHasJustStartedIsInspectedByEachSearch(t *testing.T) {
	command := exec.Command("sleep", "1000")
	program.StartCommand(t, command)
	proc, err := procfs.NewProc(command.Process.Pid)
	program.Must(t, err)
	var c candidate
	c.inspect(proc, nil, &findings{}, time.Now())
	for age, want := range map[time.Duration]bool{time.Second: false, time.Minute: true} {
		aged, now := c, c.started.Add(age)
		aged.skipUntil = time.Time{}
		if aged.inspect(proc, nil, &findings{}, now); aged.skipUntil.After(now) != want {
			t.Errorf("at the age of %s, it is skipped until %s", age, aged.skipUntil)
		}
	}
}
