//go:build e2e

package ui

import (
	"context"
	"encoding/json"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/test/browser"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/sample"
)

const markup = `<img src=x onerror="window.ran=1"><script>window.ran=1</script><a href="javascript:window.ran=1">`

// altered is a node whose answers are changed, to show what one real node cannot.
type altered struct {
	*sample.Node
	change func(*logapi.Found)
	// frames come before each container's lines.
	frames []byte
	// pod is the name under which the node knows every pod, if it is set.
	pod string
}

func (a altered) Find(ctx context.Context, selection logapi.Selection) (logapi.Found, error) {
	if a.pod != "" {
		selection.Pod = a.pod
	}
	found, err := a.Node.Find(ctx, selection)
	a.change(&found)
	return found, err
}

func (a altered) Read(ctx context.Context, request logapi.Request) (io.ReadCloser, error) {
	if a.pod != "" {
		request.Pod = a.pod
	}
	body, err := a.Node.Read(ctx, request)
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(strings.NewReader(string(a.frames)), body), body}, err
}

func testMarkupStaysText(s scene) {
	const link = "javascript:window.ran=1"
	structured, err := json.Marshal(map[string]string{"url": link, markup: markup})
	program.Must(s, err)
	s.node.Run(sample.Pod{
		Namespace: "markup", Name: "api", Labels: map[string]string{markup: link},
		History: history(markup, "\x1b]8;;"+link+"\x1b\\click\x1b]8;;\x1b\\", string(structured)),
	})
	tab := s.open("markup")
	wantInert := func() {
		const active = `() => [...document.querySelectorAll("body script, main img, #sidebar img, [onerror], a:not([href^='?'])")].map(e => e.outerHTML)
			.concat(window.ran ? ["a script ran"] : [])`
		if found := browser.Eval[[]string](tab, active); len(found) > 0 {
			s.Errorf("%s has %q", tab.Address(), found)
		}
	}
	tab.Await(".row .text", markup)
	tab.Click(".row .time", "")
	for _, selector := range []string{".fields dt", ".fields dd", ".source .chip"} {
		tab.Await(selector, markup)
	}
	wantInert()
	tab.Click(".fields a", link)
	tab.Await("#total", "1 line")
	wantInert()

	// Kubernetes allows no such names, but a node is not trusted to keep to that.
	tab = s.openSource(altered{Node: s.node, pod: "api", change: func(found *logapi.Found) {
		pod := &found.Pods[0]
		pod.Name, pod.Node, pod.Cause = markup, markup, markup
		pod.Containers[0].Readers = logapi.Readers{{Name: markup}}
	}}, "markup")
	for _, selector := range []string{".row .pod", "#pods .name", "#pods .outcome", "#notes"} {
		tab.Await(selector, markup)
	}
	wantInert()
	tab.Click("#tab-top", "")
	tab.Await("#collectors", markup)
	tab.Await("#writers", markup)
	wantInert()

	origin, _, _ := strings.Cut(tab.Address(), "?")
	tab.Visit(origin + "?" + url.Values{"ns": {"markup"}, "pod": {markup}, "q": {markup}, "since": {markup}}.Encode())
	tab.Await("#scope", markup)
	tab.Await("#problem", markup)
	wantInert()
}

func testSharedLink(s scene) {
	address, _ := s.node.Serve(s, s.node, sample.Shop)
	tab := s.browser.Open(s, address)
	tab.Enter("#query", "FATAL")
	awaitOnly(tab, ".row", "too many clients")
	tab.Click(".row .time", "")
	chosen := tab.Texts(".row:has(.details) .line")[0]
	browser.Eval[bool](tab, `() => { navigator.clipboard.writeText = async text => { window.copied = text }; return true }`)
	tab.Click("#copy-link", "")
	link := browser.Eval[string](tab, `() => window.copied`)
	origin, launchToken, _ := strings.Cut(address, "#token=")
	token := browser.Eval[string](tab, `() => localStorage.getItem("sweepd.token")`)
	if all := link + tab.Address(); strings.Contains(all, launchToken) || strings.Contains(all, token) || !strings.Contains(link, "since=20") {
		s.Fatalf("the link is %s, and the address %s", link, tab.Address())
	}

	browser.Eval[bool](tab, `() => { localStorage.clear(); return true }`)
	s.browser.Open(s, address).Await("#connection", "has been used")

	// A colleague opens the link first, and then the URL of their own plugin.
	own, _ := s.node.Serve(s, s.node, "default")
	ownOrigin, _, _ := strings.Cut(own, "#")
	colleague := s.browser.Open(s, strings.Replace(link, origin, ownOrigin, 1))
	colleague.Await("#connection", "Run kubectl sweepd ui")
	s.browser.Open(s, own).Await("#context", "demo")
	awaitOnly(colleague, ".row", "too many clients")
	colleague.Await(".row[aria-current]", chosen)
}

func testWhatIsMissing(s scene) {
	s.node.Run(sample.Pod{Namespace: "missing", Name: "api", History: history("still here")})
	source := altered{Node: s.node, frames: logapi.AppendText(nil, logapi.KindGap, "a file was pruned during the read")}
	source.change = func(found *logapi.Found) {
		found.Problems = []logapi.Problem{{Node: "node-b", Message: "it did not answer"}}
		run := &found.Pods[0].Containers[0].Runs[0]
		run.Dropped, run.Started = logapi.DroppedSurely, run.Started.Add(-time.Minute)
	}
	tab := s.openSource(source, "missing")
	tab.Await(".row", "still here")
	for _, note := range []string{"Node node-b: it did not answer.", "a limit has dropped the lines", "a file was pruned"} {
		tab.Await("#notes", note)
	}
	tab.Click("#download-text", "")
	if file := tab.TakeDownload(".log"); !strings.Contains(file, "# sweepd: node node-b: it did not answer\n") {
		s.Errorf("the download is %q", file)
	}
	tab.Click("#tab-top", "")
	tab.Await("#top-notes", "node-b")
}

func testPluginHasEnded(s scene) {
	address, stop := s.node.Serve(s, s.node, sample.Shop)
	tab := s.browser.Open(s, address)
	tab.Await("#total", "lines")
	stop()
	tab.Await("#connection", "The plugin has ended")
	tab.Await(".row", "checkout")
}
