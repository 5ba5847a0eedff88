//go:build e2e

package resilience

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/readers"
)

func TestAHundredKillsWithReadersAttachedAndFilesJoined(t *testing.T) {
	const limit, maxFiles, early = 256 << 10, 4, 20
	// The total has room for every line, and the number of files has not.
	config := cluster.Settings(t, fmt.Sprintf(`containerLogMaxSize: %d
containerLogMaxFiles: %d
containerLogMaxTotalSize: 1Gi
containerLogCompressDelay: 0s`, limit, maxFiles))
	kinds := []readers.Kind{readers.FluentBitImitation, readers.OpenTelemetry, readers.Rsyslog}
	loads := cluster.Loads("joined", len(kinds), "-rate=1", fmt.Sprint("-early=", early))
	cluster.StartLoads(t, loads...)
	var collectors, followers []*readers.Reader
	for i, load := range loads {
		collector := readers.Start(t, kinds[i], load.Live(t), readers.Options{Speed: 10})
		follower := readers.StartSweepdLogs(t, config, load.Live(t))
		collector.Await(early)
		follower.Await(early)
		collectors, followers = append(collectors, collector), append(followers, follower)
	}
	cluster.Release(t, loads...)

	cluster.KillAgents(t, config, killCount(t))
	for _, load := range loads {
		load.Finish(t)
	}
	cluster.LaunchAgent(t, config)

	mostMembers := 0
	for i, load := range loads {
		printed := load.Printed(t)
		followers[i].AwaitWhole(printed)
		if kinds[i] == readers.Rsyslog {
			collectors[i].AwaitAllButEndsOfFiles(printed, limit)
		} else {
			collectors[i].AwaitAll(printed)
		}
		if twice := collectors[i].Duplicated(); twice > 0 {
			t.Errorf("%s delivered %d of %d lines twice", kinds[i], twice, printed)
		}

		lines.AwaitNoScratch(t, load.Live(t))
		program.Eventually(t, time.Minute, func() error {
			disk, err := lines.ReadMixed(load.Live(t))
			if err == nil && len(disk.Files) > maxFiles {
				err = fmt.Errorf("%s has %d files", load.Name, len(disk.Files))
			}
			for _, file := range disk.Files {
				members, membersErr := countMembers(file.Path)
				mostMembers, err = max(mostMembers, members), errors.Join(err, membersErr)
			}
			return errors.Join(err, disk.Whole(printed))
		})
	}
	if t.Logf("the largest joined file has %d members", mostMembers); mostMembers < 5 {
		t.Error("the agents had too little to join")
	}
}

// countMembers returns how many gzip streams a file holds, one after another.
func countMembers(path string) (members int, err error) {
	if !strings.HasSuffix(path, ".gz") {
		return 0, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var member gzip.Reader
	for source := bufio.NewReader(file); ; members++ {
		if err := member.Reset(source); errors.Is(err, io.EOF) {
			return members, nil
		} else if err != nil {
			return members, err
		}
		member.Multistream(false)
		if _, err := io.Copy(io.Discard, &member); err != nil {
			return members, err
		}
	}
}
