//go:build e2e

package ui

import (
	"strings"
	"time"

	"github.com/go-rod/rod/lib/input"

	"github.com/sweepd/sweepd/test/browser"
	"github.com/sweepd/sweepd/test/sample"
)

func testKeyboard(s scene) {
	s.node.Run(sample.Pod{Namespace: "keys", Name: "api", History: history("a one", "b two", `a {"user":"kim"}`)})
	tab := s.open("keys")
	tab.Await("#total", "3 lines")
	tab.Press(input.Slash, input.KeyA, input.Enter)
	tab.Await("#total", "2 lines")
	tabTo := func(id string) {
		for range 20 {
			if tab.Press(input.Tab); browser.Eval[string](tab, `() => document.activeElement.id`) == id {
				return
			}
		}
		s.Fatalf("Tab does not reach #%s", id)
	}
	tabTo("bars")
	tab.Press(input.End, input.ArrowLeft)
	if said := browser.Eval[string](tab, `() => document.activeElement.ariaValueText`); !strings.Contains(said, " to ") {
		s.Errorf("a screen reader says %q of a bar", said)
	}
	tabTo("lines")
	tab.Press(input.ArrowDown, input.ArrowDown, input.Enter)
	awaitExactly(tab, ".fields dt", "user")
	tab.Press(input.Tab)
	tab.Await(":focus", "Show in context")
	if unnamed := tab.UnnamedControls(); len(unnamed) > 0 {
		s.Errorf("these controls have no name: %q", unnamed)
	}
	tab.Press(input.Slash)
	tabTo("bars")
	tab.Press(input.Home, input.Enter)
	tab.Await("#end", "No line matches in this range")
}

func testLooks(s scene) {
	at := time.Date(2026, 1, 2, 20, 4, 5, 0, time.UTC)
	text := "\x1b[31mred\x1b[0m \x1b[38;5;33mblue\x1b[0m " + strings.Repeat("wide ", 100)
	s.node.Run(sample.Pod{Namespace: "looks", Name: "api", History: []sample.Line{{Time: at, Text: text}}})
	tab := s.open("looks")
	tab.SetTimeZone("Asia/Tokyo")
	tab.Visit(tab.Address())
	tab.Await(".row .time", "Jan 03 05:04:05.000")
	tab.Click("#utc", "")
	tab.Await(".row .time", "Jan 02 20:04:05.000")

	awaitExactly(tab, ".text span", "red", "blue")
	plain, red, blue := style(tab, ".text", "color"), style(tab, ".text span", "color"), style(tab, ".text span + span", "color")
	if red != "rgb(197, 34, 31)" || blue == plain || blue == red {
		s.Errorf("plain is %s, red %s, and blue %s", plain, red, blue)
	}
	light := style(tab, "body", "background-color")
	if tab.Click("#dark", ""); style(tab, "body", "background-color") == light {
		s.Errorf("Dark leaves the background %s", light)
	}

	overflows := func(selector string) bool {
		return browser.Eval[bool](tab, `s => document.querySelector(s).scrollWidth > document.querySelector(s).clientWidth`, selector)
	}
	unwrapped := overflows("#lines")
	if tab.Click("#wrap", ""); !unwrapped || overflows("#lines") {
		s.Errorf("Wrap does not decide whether the lines fit")
	}
	tab.Resize(360, 700, 1)
	tab.Click("#show-pods", "")
	tab.Click("#pods a", "api")
	tab.Await("#scope", "api")
	tab.Await(".row", "wide")
	if overflows("html") || overflows("main") || overflows("#lines") {
		s.Errorf("the page does not fit a narrow window")
	}
}
