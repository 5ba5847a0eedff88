// Package browser drives Chromium through the page, for tests, the benchmark and the screenshot.
package browser

import (
	"cmp"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"

	"github.com/sweepd/sweepd/test/program"
)

// Browser is a headless Chromium with an empty profile.
type Browser struct {
	rod       *rod.Browser
	downloads string
}

var devToolsLine = regexp.MustCompile(`DevTools listening on (ws://\S+)\n`)

// Start starts the program that CHROMIUM names, or else chromium. It can reach only 127.0.0.1.
func Start(t program.T) *Browser {
	t.Helper()
	args := []string{
		"--headless", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run", "--remote-debugging-port=0", "--user-data-dir=" + t.TempDir(),
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic", "--disable-extensions",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // It does not start as root otherwise.
	}
	b := &Browser{downloads: t.TempDir()}
	process := program.Start(t, cmp.Or(os.Getenv("CHROMIUM"), "chromium"), append(args, "about:blank")...)
	// Unlike a kill, this also ends its helper processes before the profile is removed.
	t.Cleanup(func() { process.Stop(syscall.SIGTERM) })
	process.Log.Await(t, "/devtools/browser/")
	b.rod = rod.New().ControlURL(devToolsLine.FindStringSubmatch(process.Log.String())[1]).NoDefaultDevice()
	program.Must(t, b.rod.Connect())
	program.Must(t, proto.BrowserSetDownloadBehavior{Behavior: proto.BrowserSetDownloadBehaviorBehaviorAllow, DownloadPath: b.downloads}.Call(b.rod))
	return b
}

// Launch starts a command of `kubectl sweepd ui --no-open`, and opens the URL that it prints.
func (b *Browser) Launch(t program.T, command *exec.Cmd) (*program.Process, *Tab) {
	t.Helper()
	var out program.Buffer
	command.Stdout = &out
	plugin := program.StartCommand(t, command)
	out.Await(t, "\n")
	return plugin, b.Open(t, strings.TrimSpace(out.String()))
}

// RendererResident returns the resident memory of the largest process that draws pages.
func (b *Browser) RendererResident(t program.T) (most int64) {
	t.Helper()
	answer, err := proto.SystemInfoGetProcessInfo{}.Call(b.rod)
	program.Must(t, err)
	for _, process := range answer.ProcessInfo {
		if process.Type == "renderer" {
			most = max(most, program.UsageOf(t, process.ID).Resident)
		}
	}
	return most
}

// patience is for a loaded machine.
const patience = 2 * time.Minute
