//go:build e2e

package logapi

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/lines"
	"github.com/sweepd/sweepd/test/program"
)

// floodSettings give the incident's namespace small limits, so that it is light enough to run beside other tests.
const floodSettings = "{namespaces: [incident], containerLogMaxTotalSize: 2Mi, containerLogLoudRate: 20Ki}"

// floodScript prints a cause, and then some 0.6 MiB a second of numbered lines that hardly compress.
const floodScript = `echo the cause; i=0; while :; do i=$((i+1)); head -c 220000 /dev/urandom | base64 -w 2000; echo "round $i."; sleep 0.5; done`

// testIncident plays a flood through as the engineer on call would.
func testIncident(t *testing.T) {
	const total, roundBytes = 2 << 20, 220000 * 4 / 3
	u := newTenant(t, "incident")
	u.startPod("name: web", cluster.Node, floodScript)
	event := u.awaitEvent("LoudContainer")
	if !regexp.MustCompile(`^Warning container main writes [0-9.]+[KM]i/s.* reaches back \d+s`).MatchString(event) {
		t.Errorf("the Event is %q", event)
	}
	u.wantShownLoud("web")

	u.awaitRound(10*total/roundBytes + 1)
	u.awaitCauseAndGap()

	dirs, _ := filepath.Glob(filepath.Join(cluster.PodLogs, "incident_web_*", "main"))
	u.kubectl("annotate", "pod", "web", "sweepd.io/log-max-total-size=1Mi")
	if event := u.awaitEvent("LogLimitsChanged"); !strings.HasPrefix(event, "Normal") || !strings.Contains(event, "main's logs will be kept within 1Mi") {
		t.Errorf("the Event is %q", event)
	}
	program.Eventually(t, patience, func() error {
		if usage := lines.UsageOf(dirs[0]); usage.Total > 1<<20 || usage.Total == 0 {
			return fmt.Errorf("the logs take %+v", usage)
		}
		return nil
	})

	// The archive's TTL would keep the pod's last lines too, so the hold's must be long gone from its own files.
	u.kubectl("annotate", "pod", "web", "sweepd.io/log-hold=3d")
	u.awaitEvent("LogsHeld")
	u.awaitRound(u.round() + 12)
	u.kubectl("delete", "pod", "web")
	r := u.await("the cause", "logs web --grep ^(the.cause|round)")
	if gaps := strings.Count(r.stderr, "gap in run 0"); gaps != 2 {
		t.Errorf("want the flood's start, the held lines and the last ones, with gaps between: %+v", r)
	}
	held, _ := filepath.Glob("/var/log/sweepd/v1/incident_web_*/main/0-held-*/*.gz")
	if events := u.kubectl("get", "events", "--field-selector=reason=LoudContainer", "--output=name"); len(held) == 0 || strings.Count(events, "\n") != 1 {
		t.Errorf("the held files are %q, and the Events %q", held, events)
	}
}

// awaitEvent returns the type and the message of the namespace's Events of that reason.
func (u user) awaitEvent(reason string) (event string) {
	u.Helper()
	program.Eventually(u, patience, func() error {
		time.Sleep(time.Second) // Each try is a process.
		if event = u.kubectl("get", "events", "--field-selector=reason="+reason, "--output=jsonpath={.items[*]['type','message']}"); event == "" {
			return fmt.Errorf("there is no %s Event", reason)
		}
		return nil
	})
	return event
}

// round returns the last that the pod has logged.
func (u user) round() int {
	rounds := regexp.MustCompile(`round (\d+)\.`).FindAllStringSubmatch(u.try("logs web --tail 200").stdout, -1)
	if len(rounds) == 0 {
		return 0
	}
	round, _ := strconv.Atoi(rounds[len(rounds)-1][1])
	return round
}

func (u user) awaitRound(want int) {
	u.Helper()
	program.Eventually(u, patience, func() error {
		time.Sleep(time.Second)
		if got := u.round(); got < want {
			return fmt.Errorf("it is at round %d, before %d", got, want)
		}
		return nil
	})
}

func (u user) awaitCauseAndGap() {
	u.Helper()
	r := u.await("the cause", "logs web --grep ^(the.cause|round)")
	if !strings.HasPrefix(r.stdout, "the cause\nround 1.\n") || strings.Count(r.stderr, "gap in run 0") != 1 {
		u.Errorf("want the first lines and one gap: %+v", r)
	}
}
