package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

// KeepAll is a setting for the kubelet and the agent alike, so that every line can be checked.
const KeepAll = "containerLogMaxFiles: 100000\n"

// WholeFiles checks every line of the pods, once they have finished, and returns their files.
func WholeFiles(t program.T, read func(string) (lines.Disk, error), loads ...Load) (files []lines.File) {
	t.Helper()
	for _, load := range loads {
		load.Printed(t)
	}
	for _, load := range loads {
		files = append(files, lines.AwaitWhole(t, read, load.Live(t), load.Printed(t)).Files...)
	}
	return files
}

// AwaitCompressed waits until the pods' directories hold the live file and archives, and nothing else, and has gzip test those.
func AwaitCompressed(t program.T, loads ...Load) {
	t.Helper()
	for _, load := range loads {
		dir := load.Dir(t)
		var archives []string
		program.Eventually(t, time.Minute, func() error {
			archives = nil
			entries, err := os.ReadDir(dir)
			for _, entry := range entries {
				if strings.HasSuffix(entry.Name(), ".gz") {
					archives = append(archives, filepath.Join(dir, entry.Name()))
				} else if entry.Name() != "0.log" {
					return fmt.Errorf("%s has %s", dir, entry.Name())
				}
			}
			return err
		})
		if len(archives) == 0 {
			t.Fatalf("%s has no archive", dir)
		}
		program.Run(t, "gzip", append([]string{"-t"}, archives...)...)
	}
}
