//go:build e2e

package ui

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sweepd/sweepd/test/browser"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/sample"
)

func testIncident(s scene) {
	tab := s.open(sample.Shop)
	tab.Await(".row", "checkout")
	tab.Await("#legend", "error")
	tab.Enter("#query", "timeout level>=warn")
	awaitOnly(tab, ".row", "timeout")
	awaitOnly(tab, "mark", "timeout")
	awaitOnly(tab, "#legend li", "error")

	// The trouble lasted from 23 to 14 minutes ago.
	tab.Drag("#bars", 0.5, 0.68)
	tab.Await("#start", "The range starts here")
	since, _ := time.Parse(time.RFC3339, s.view(tab).Get("since"))
	until, _ := time.Parse(time.RFC3339, s.view(tab).Get("until"))
	if age := time.Since(since); (age-30*time.Minute).Abs() > 2*time.Minute || (until.Sub(since)-11*time.Minute).Abs() > 2*time.Minute {
		s.Errorf("the drag chose %s", tab.Address())
	}
	first := tab.Texts(".row")[0]
	tab.Visit(tab.Address())
	tab.Await(".row:first-child", first)
	tab.Back()
	tab.Await("#end", "Load newer lines")
	if view := s.view(tab); view.Has("until") || view.Get("q") != "timeout level>=warn" {
		s.Errorf("Back leads to %s", tab.Address())
	}

	tab.Enter("#query", `timeout "connection`)
	tab.Await("#problem", "quot")
	tab.Enter("#query", "unheard-of")
	tab.Await("#end", "No line matches in this range")
}

func testPodsAndNamespaces(s scene) {
	s.node.Run(sample.Pod{Namespace: "quiet", Name: "old", History: []sample.Line{{Time: time.Now().Add(-5 * time.Hour), Text: "long ago"}}})
	tab := s.open(sample.Shop)
	tab.Click("#pods a", "Deleted, OOMKilled (exit 137)")
	awaitOnly(tab, ".row .pod", "checkout-7d9f6c-m8wzn")
	tab.Await("#notes", "killed for lack of memory")
	tab.Click("#pods a.workload", "invoices")
	awaitOnly(tab, ".row .pod", "invoices-")
	tab.Await("#legend", "info")

	program.Eventually(s, time.Minute, func() error {
		if offered := browser.Eval[[]string](tab, `() => [...document.getElementById("namespaces").options].map(o => o.value)`); !slices.Contains(offered, "quiet") {
			return fmt.Errorf("the picker offers %q", offered)
		}
		return nil
	})
	tab.Enter("#namespace", "quiet")
	awaitExactly(tab, ".row .text", "long ago")
	tab.Enter("#namespace", "empty")
	tab.Await("#end", "There are no logs here")
	tab.Click("#end a", "quiet")
	awaitExactly(tab, ".row .text", "long ago")
}

func testFieldsAndContext(s scene) {
	s.node.Run(sample.Pod{Namespace: "fields", Name: "api", History: history(slices.Concat(
		numbered(1, 2000), []string{"just before", `{"msg":"denied","user":{"id":42}}`, "just after"},
		numbered(1, 2000), []string{`{"msg":"denied","user":{"id":7}}`},
	)...)})
	tab := s.open("fields")
	tab.Enter("#query", "denied")
	tab.Await("#total", "2 lines")
	tab.Click(".row .text", "42")
	awaitExactly(tab, ".fields dt", "msg", "user.id")
	tab.Click(".fields a", "42")
	awaitExactly(tab, ".row .text", `{"msg":"denied","user":{"id":42}}`)
	if query := s.view(tab).Get("q"); query != "denied user.id=42" {
		s.Errorf("the query is %q", query)
	}

	tab.Click(".row .text", "42")
	tab.Click(".details a", "Show in context")
	tab.Await(".row[aria-current]", "denied")
	tab.Await(".row:has(+ [aria-current])", "just before")
	tab.Await(".row[aria-current] + .row", "just after")
	const isInSight = `() => { const {x, y} = document.querySelector(".row[aria-current]").getBoundingClientRect();
		return document.elementFromPoint(x + 20, y + 10)?.closest(".row[aria-current]") != null }`
	if !browser.Eval[bool](tab, isInSight) {
		s.Errorf("the line is out of sight")
	}
}

// testScrolling has more lines than the page holds, in two pods, so it drops lines on one side and loads them again.
func testScrolling(s scene) {
	const total = 15_000
	var histories [2][]sample.Line
	for i, line := range history(numbered(1, total)...) {
		histories[i%2] = append(histories[i%2], line)
	}
	s.node.Run(sample.Pod{Namespace: "scroll", Name: "odd", History: histories[0]})
	s.node.Run(sample.Pod{Namespace: "scroll", Name: "even", History: histories[1]})
	tab := s.open("scroll")
	tab.Await("#total", "15,000 lines")
	for _, stride := range []int{-150, 150} {
		if got, want := tab.Scroll(stride, 2*total), (browser.Scrolled{Lowest: 1, Highest: total, AtEdge: true}); got != want {
			s.Errorf("scrolling by %d: got %+v", stride, got)
		}
	}
	if rows := len(tab.Texts(".row")); rows > 100 {
		s.Errorf("the document has %d rows", rows)
	}
}

func testLiveTail(s scene) {
	pod := s.node.Run(sample.Pod{Namespace: "live", Name: "first", History: history(numbered(1, 50)...)})
	tab := s.open("live")
	tab.Await(".row", "seq=50 ")
	pod.Println(strings.Join(numbered(51, 100), "\n"))
	tab.Click("#live", "")
	tab.Await("#state", "Live.")
	pod.Println(strings.Join(numbered(101, 200), "\n"))
	tab.Await(".row", "seq=200 ")
	tab.Await("#total", "200 lines")

	tab.Click("#live", "")
	tab.Await("#state", "Paused")
	pod.Println(strings.Join(numbered(201, 300), "\n"))
	if got := tab.Scroll(10, 1000); got.Highest != 200 || got.Fault != "" || s.view(tab).Has("live") {
		s.Errorf("while paused at %s: %+v", tab.Address(), got)
	}
	tab.Click("#end button", "Load newer lines")
	program.Eventually(s, time.Minute, func() error { return wantHighest(tab.Scroll(20, 1000), 300) })
	tab.Await("#total", "300 lines")
	pod.Println(strings.Join(numbered(301, 350), "\n"))
	program.Eventually(s, time.Minute, func() error {
		tab.Wheel("#lines", 100)
		return wantHighest(tab.Scroll(20, 1000), 350)
	})
	tab.Await("#total", "350 lines")

	tab.Click("#live", "")
	tab.Await("#state", "Live.")
	s.node.Run(sample.Pod{Namespace: "live", Name: "second"}).Println(strings.Join(numbered(351, 400), "\n"))
	tab.Await(".row", "seq=400 ")
	if got, want := tab.Scroll(-20, 1000), (browser.Scrolled{Lowest: 1, Highest: 400, AtEdge: true}); got != want {
		s.Errorf("after the tail: %+v", got)
	}
	tab.Await("#state", "Paused")
}

func wantHighest(got browser.Scrolled, number int) error {
	if got.Highest != number || got.Fault != "" {
		return fmt.Errorf("scrolling gives %+v", got)
	}
	return nil
}

// testDownload wants more lines than the page has loaded.
func testDownload(s scene) {
	s.node.Run(sample.Pod{Namespace: "download", Name: "api", History: history(append(numbered(1, 12_000), "other")...)})
	tab := s.open("download")
	tab.Enter("#query", "done")
	tab.Await("#total", "12,000 lines")
	tab.Click("#download-text", "")
	var texts, messages []string
	for line := range strings.Lines(tab.TakeDownload(".log")) {
		_, text, _ := strings.Cut(strings.TrimSpace(line), " download/api/main ")
		texts = append(texts, text)
	}
	tab.Click("#download-json", "")
	for line := range strings.Lines(tab.TakeDownload(".jsonl")) {
		var decoded struct{ Message string }
		program.Must(s, json.Unmarshal([]byte(line), &decoded))
		messages = append(messages, decoded.Message)
	}
	if want := numbered(1, 12_000); !slices.Equal(texts, want) || !slices.Equal(messages, want) {
		s.Errorf("the files have %d and %d lines, or other ones", len(texts), len(messages))
	}
}

func testWriters(s scene) {
	tab := s.open(sample.Shop)
	tab.Click("#tab-top", "")
	tab.Await("#writers tbody tr", "storefront-58b4d-h7njs/storefront")
	tab.Await("#collectors td:first-child", "tail")
	tab.Await("#collectors td:nth-child(3)", "KiB")
	tab.Click("#collectors a", "checkout-7d9f6c-x2kqp")
	awaitOnly(tab, ".row .pod", "checkout-7d9f6c-x2kqp")
}

func testLongLine(s scene) {
	long := strings.Repeat("\x1b[32mword\x1b[0m é😀 ", 1<<20/20) + "the end"
	s.node.Run(sample.Pod{Namespace: "long", Name: "api", History: history("before", long, "after")})
	tab := s.open("long")
	tab.Await("#total", "3 lines")
	tab.Click(".cut", "MiB, unfold for all")
	tab.Await(".whole", "word")
	whole := browser.Eval[string](tab, `() => document.querySelector(".whole").textContent`)
	if whole != strings.Repeat("word é😀 ", 1<<20/20)+"the end" {
		s.Errorf("the unfolded line has %d bytes, and ends in %q", len(whole), whole[max(len(whole)-40, 0):])
	}
	if elements := browser.Eval[int](tab, `() => document.querySelectorAll("#rows *").length`); elements > 5000 {
		s.Errorf("the line takes %d elements", elements)
	}
}
