package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sweepd/sweepd/test/program"
)

// startLogrotate runs logrotate as often as the tuned kubelet looks, on the pods that exist now, until they are gone.
func startLogrotate(t program.T) (cpu func() time.Duration) {
	logs, err := filepath.Glob("/var/log/pods/default_*/main/0.log")
	program.Must(t, err)
	dir := t.TempDir()
	config := filepath.Join(dir, "logrotate.conf")
	program.Must(t, os.WriteFile(config, fmt.Appendf(nil, `%s {
  size 10M
  rotate 1000
  copytruncate
  compress
  dateext
  dateformat .%%Y%%m%%d-%%H%%M%%S
  missingok
}
`, strings.Join(logs, " ")), 0o644))

	var spent atomic.Int64
	go func() {
		for range time.Tick(3 * time.Second) {
			if _, err := os.Stat(logs[0]); err != nil {
				return
			}
			command := exec.Command("logrotate", "--state", filepath.Join(dir, "state"), config)
			if output, err := command.CombinedOutput(); err != nil {
				t.Logf("logrotate: %v: %s", err, output)
			}
			if state := command.ProcessState; state != nil {
				spent.Add(int64(state.UserTime() + state.SystemTime())) // gzip's is included.
			}
		}
	}()
	return func() time.Duration { return time.Duration(spent.Load()) }
}
