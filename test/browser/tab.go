package browser

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"

	"github.com/sweepd/sweepd/test/program"
)

// Tab is an open page. An exception in it, or a breach of its content policy, fails the test.
type Tab struct {
	t       program.T
	browser *Browser
	page    *rod.Page
	faults  program.Buffer
}

// Open opens a tab, which is closed when the test ends.
func (b *Browser) Open(t program.T, address string) *Tab {
	t.Helper()
	page, err := b.rod.Page(proto.TargetCreateTarget{NewWindow: true})
	program.Must(t, err)
	tab := &Tab{t: t, browser: b, page: page}
	go page.EachEvent(
		func(event *proto.RuntimeExceptionThrown) {
			fmt.Fprintln(&tab.faults, event.ExceptionDetails.Text, event.ExceptionDetails.Exception.Description)
		},
		func(event *proto.LogEntryAdded) {
			if event.Entry.Source == proto.LogLogEntrySourceSecurity {
				fmt.Fprintln(&tab.faults, event.Entry.Text)
			}
		},
	)()
	t.Cleanup(func() {
		_ = page.Close()
		if faults := tab.faults.String(); faults != "" {
			t.Fatalf("the page failed: %s", faults)
		}
	})
	tab.Resize(1400, 860, 1)
	tab.Visit(address)
	return tab
}

// Visit loads an address.
func (tab *Tab) Visit(address string) {
	tab.t.Helper()
	program.Must(tab.t, tab.page.Navigate(address))
	program.Must(tab.t, tab.page.WaitLoad())
}

// Address returns what the address bar has.
func (tab *Tab) Address() string { return Eval[string](tab, `() => location.href`) }

// Back presses the browser's button.
func (tab *Tab) Back() { program.Must(tab.t, tab.page.NavigateBack()) }

// Resize sets the window's size, and the pixels for each of its points.
func (tab *Tab) Resize(width, height int, scale float64) {
	program.Must(tab.t, tab.page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: height, DeviceScaleFactor: scale}))
}

// SetTimeZone takes a name such as Asia/Tokyo.
func (tab *Tab) SetTimeZone(name string) {
	program.Must(tab.t, proto.EmulationSetTimezoneOverride{TimezoneID: name}.Call(tab.page))
}

// Eval calls a JavaScript function in the page, and waits for its result.
func Eval[Result any](tab *Tab, function string, args ...any) (result Result) {
	tab.t.Helper()
	answer, err := tab.page.Eval(function, args...)
	program.Must(tab.t, err)
	program.Must(tab.t, answer.Value.Unmarshal(&result))
	return result
}

// Texts returns the text of each element that the selector finds and the page shows.
func (tab *Tab) Texts(selector string) []string {
	tab.t.Helper()
	return Eval[[]string](tab, `s => [...document.querySelectorAll(s)].filter(e => e.checkVisibility()).map(e => e.textContent)`, selector)
}

// AwaitTexts waits until check accepts Texts.
func (tab *Tab) AwaitTexts(selector, wanted string, check func([]string) bool) {
	tab.t.Helper()
	program.Eventually(tab.t, patience, func() error {
		if texts := tab.Texts(selector); !check(texts) {
			return fmt.Errorf("%s at %s: want %s, got %.1500s\nalerts: %q\n%s", selector, tab.Address(), wanted, fmt.Sprintf("%q", texts), tab.Texts(".alert"), &tab.faults)
		}
		return nil
	})
}

// Await waits until the page shows an element of the selector that has the text.
func (tab *Tab) Await(selector, text string) {
	tab.t.Helper()
	tab.AwaitTexts(selector, fmt.Sprintf("%q", text), func(texts []string) bool {
		return len(texts) > 0 && strings.Contains(strings.Join(texts, "\n"), text)
	})
}

type box struct{ X, Y, Width, Height float64 }

// findLast is JavaScript for the last element of the selector that is shown and has the text.
const findLast = `[...document.querySelectorAll(selector)].findLast(e => e.checkVisibility() && e.textContent.includes(text))`

// boxOf returns the part in sight of the last element of the selector that has the text.
func (tab *Tab) boxOf(selector, text string) box {
	tab.t.Helper()
	var found *box
	for found == nil { // The page may replace the element meanwhile.
		tab.Await(selector, text)
		found = Eval[*box](tab, `async (selector, text) => {
			`+findLast+`?.scrollIntoView({block: "nearest"});
			await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
			const box = `+findLast+`?.getBoundingClientRect();
			const x = Math.max(box?.left, 0);
			return box ? {x, y: box.top, width: Math.min(box.right, innerWidth) - x, height: box.height} : null;
		}`, selector, text)
	}
	return *found
}

// Click clicks with the mouse on the last element of the selector that has the text.
// If the page moves just then, the click is kept from whatever else it hit, and repeated.
func (tab *Tab) Click(selector, text string) {
	tab.t.Helper()
	program.Eventually(tab.t, patience, func() error {
		at := tab.boxOf(selector, text)
		Eval[bool](tab, `(selector, text) => {
			const click = window.click = {hit: false, watch: new AbortController()};
			addEventListener("click", event => {
				click.hit = `+findLast+`?.contains(event.target) ?? false;
				if (!click.hit) {
					event.preventDefault();
					event.stopPropagation();
				}
			}, {capture: true, once: true, signal: click.watch.signal});
			return true;
		}`, selector, text)
		program.Must(tab.t, tab.page.Mouse.MoveTo(proto.Point{X: at.X + at.Width/2, Y: at.Y + at.Height/2}))
		program.Must(tab.t, tab.page.Mouse.Click(proto.InputMouseButtonLeft, 1))
		if !Eval[bool](tab, `() => { click.watch.abort(); return click.hit }`) {
			return fmt.Errorf("a click at %+v does not reach %s with %q", at, selector, text)
		}
		return nil
	})
}

// Drag drags across an element, between two shares of its width.
func (tab *Tab) Drag(selector string, from, to float64) {
	tab.t.Helper()
	at, mouse := tab.boxOf(selector, ""), tab.page.Mouse
	program.Must(tab.t, mouse.MoveTo(proto.Point{X: at.X + from*at.Width, Y: at.Y + at.Height/2}))
	program.Must(tab.t, mouse.Down(proto.InputMouseButtonLeft, 1))
	program.Must(tab.t, mouse.MoveLinear(proto.Point{X: at.X + to*at.Width, Y: at.Y + at.Height/2}, 3))
	program.Must(tab.t, mouse.Up(proto.InputMouseButtonLeft, 1))
}

// Wheel turns the mouse's wheel over an element, downward for a positive number.
func (tab *Tab) Wheel(selector string, pixels float64) {
	tab.t.Helper()
	at := tab.boxOf(selector, "")
	program.Must(tab.t, tab.page.Mouse.MoveTo(proto.Point{X: at.X + at.Width/2, Y: at.Y + at.Height/2}))
	program.Must(tab.t, tab.page.Mouse.Scroll(0, pixels, 1))
}

// Enter replaces the text of a box, and presses Enter.
func (tab *Tab) Enter(selector, text string) {
	tab.t.Helper()
	tab.Click(selector, "")
	Eval[bool](tab, `() => { document.activeElement.select(); return true }`)
	program.Must(tab.t, tab.page.InsertText(text))
	tab.Press(input.Enter)
}

// Press presses keys one after another.
func (tab *Tab) Press(keys ...input.Key) { program.Must(tab.t, tab.page.Keyboard.Type(keys...)) }

// Screenshot writes a PNG file.
func (tab *Tab) Screenshot(path string) {
	tab.t.Helper()
	program.Must(tab.t, tab.page.Mouse.MoveTo(proto.Point{}))
	picture, err := tab.page.Screenshot(false, nil)
	program.Must(tab.t, err)
	program.Must(tab.t, os.WriteFile(path, picture, 0o644))
}

// TakeDownload waits for a download with that extension to finish, and returns its content.
func (tab *Tab) TakeDownload(extension string) string {
	tab.t.Helper()
	var content []byte
	program.Eventually(tab.t, patience, func() error {
		paths, _ := filepath.Glob(filepath.Join(tab.browser.downloads, "*"+extension))
		unfinished, _ := filepath.Glob(filepath.Join(tab.browser.downloads, "*.crdownload"))
		if len(paths) == 0 || len(unfinished) > 0 {
			return errors.New("no download has finished")
		}
		var err error
		content, err = os.ReadFile(paths[0])
		return errors.Join(err, os.Remove(paths[0]))
	})
	return string(content)
}

// UnnamedControls returns the roles of the controls for which a screen reader has no name.
func (tab *Tab) UnnamedControls() (roles []string) {
	tab.t.Helper()
	tree, err := proto.AccessibilityGetFullAXTree{}.Call(tab.page)
	program.Must(tab.t, err)
	for _, node := range tree.Nodes {
		if node.Ignored || node.Role == nil {
			continue
		}
		switch role := node.Role.Value.Str(); role {
		case "button", "link", "searchbox", "textbox", "combobox", "slider":
			if node.Name == nil || node.Name.Value.Str() == "" {
				roles = append(roles, role)
			}
		}
	}
	return roles
}

// Heap returns the bytes of JavaScript's objects, after a collection.
func (tab *Tab) Heap() int64 {
	tab.t.Helper()
	program.Must(tab.t, proto.HeapProfilerCollectGarbage{}.Call(tab.page))
	usage, err := proto.RuntimeGetHeapUsage{}.Call(tab.page)
	program.Must(tab.t, err)
	return int64(usage.UsedSize)
}
