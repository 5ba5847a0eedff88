package main

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/test/embedded"
	"github.com/sweepd/sweepd/test/program"
)

func TestAReadersFlockDoesNotStopRotation(t *testing.T) {
	h := newHost(t, "containerLogMaxSize: 64Ki")
	dir, err := os.Open(h.runtime.PodLogs)
	program.Must(t, err)
	defer dir.Close()
	program.Must(t, unix.Flock(int(dir.Fd()), unix.LOCK_EX))
	c := h.runtime.Run(embedded.Spec{Pod: "web"})
	agent := h.agent("")
	h.fill(c, 2)
	agent.Log.Await(t, "no agent holds a flock")
}

func TestAWaitingAgentIsReadyOnlyWithARuntime(t *testing.T) {
	h := newHost(t, "")
	h.agent("")
	waiting, _ := h.start("agent --container-runtime-endpoint " + h.dir + "/absent.sock")
	waiting.Log.Await(t, "another agent holds the lock")
	if _, err := program.Get(waiting.URL() + "/readyz"); err == nil || !strings.Contains(err.Error(), "absent.sock") {
		t.Errorf("/readyz gives %v", err)
	}
	program.Must(t, os.Symlink(h.runtime.Socket, h.dir+"/absent.sock"))
	waiting.AwaitReady()
}
