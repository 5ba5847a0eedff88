//go:build e2e

package logapi

import (
	"strconv"
	"syscall"
	"testing"

	"github.com/sweepd/sweepd/test/browser"
	"github.com/sweepd/sweepd/test/cluster"
	"github.com/sweepd/sweepd/test/program"
)

// openPage runs `kubectl sweepd ui`, and opens the URL that it prints.
func (u user) openPage(link string) (*program.Process, *browser.Tab) {
	u.Helper()
	return browser.Start(u).Launch(u, u.command("ui --no-open --port=0 "+link))
}

func (u user) testPageWithoutLogAPI(t *testing.T) {
	u.T = t
	_, tab := u.openPage("")
	tab.Await("#problem", "log API is off in this cluster; an administrator can turn it on")
}

// testPage is for a user who may not list namespaces.
func testPage(t *testing.T) {
	u := newTenant(t, "browser")
	u.startPod("name: web", cluster.Node, `i=0; while true; do i=$((i+1)); echo "seq=$i level=info"; sleep 0.2; done`)
	defer u.kubectl("delete", "pod", "web", "--wait=false")
	u.apply("{apiVersion: v1, kind: Pod, metadata: {name: nightly}, spec: " +
		podSpec(cluster.SecondNode, "Never", `echo before; echo '{"level":"error","msg":"timeout <b>","user":{"id":42}}'; exit 3`) + "}")
	u.await(`"exitCode": 3`, "pods nightly -o json")
	u.kubectl("delete", "pod", "nightly")
	u.await("Deleted", "pods nightly")
	u.await("seq=1 ", "logs web")

	plugin, tab := u.openPage("http://127.0.0.1:7933/?ns=browser&q=timeout")
	tab.Await("#pods", "Deleted, Error (exit 3)")
	tab.Await("#legend", "error 1")
	tab.Click(".row .text", "timeout <b>")
	tab.Await(".fields", "user.id")
	tab.Click(".details a", "Show in context")
	tab.Await(".row:has(+ [aria-current])", "before")
	tab.Back()
	tab.Await("#total", "1 line")
	tab.Click("#download-text", "")
	wantMatch(t, tab.TakeDownload(".log"), `^\S+ browser/nightly/main \{"level":"error".*\n$`)

	tab.Enter("#query", "level=info")
	tab.Click("#live", "")
	tab.Await("#state", "Live.")
	tab.Await(".row", "seq=")
	tab.Await(".row", "seq="+strconv.Itoa(tab.NewestNumber()+10)+" ")
	if got := tab.Scroll(-20, 1<<30); got.Lowest != 1 || got.Fault != "" {
		t.Errorf("scrolling up gives %+v", got)
	}
	tab.Click("#tab-top", "")
	tab.Await("#writers", "web/main")
	tab.Click("#tab-logs", "")

	tab.Enter("#namespace", "kube-system")
	tab.Await("#problem", "cannot get pods/log in the namespace kube-system")
	tab.Enter("#namespace", "browser")
	tab.Await(".row", "seq=")
	if status := plugin.Stop(syscall.SIGINT); status != 0 {
		t.Errorf("after Ctrl-C the plugin exits with %d", status)
	}
	tab.Await("#connection", "The plugin has ended")
}
