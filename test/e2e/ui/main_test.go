//go:build e2e

// Package ui drives Chromium through the page, on the node of `make demo-ui`. test/e2e/logapi does so on a cluster.
package ui

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/test/browser"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/sample"
)

// scene is one test, with the node and the browser that all share. Each has its own server and namespace.
type scene struct {
	*testing.T
	node    *sample.Node
	browser *browser.Browser
}

func TestPage(t *testing.T) {
	node, chromium := sample.NewNode(t), browser.Start(t)
	node.OpenShop()
	for name, test := range map[string]func(scene){
		"an incident":          testIncident,
		"pods and namespaces":  testPodsAndNamespaces,
		"fields and context":   testFieldsAndContext,
		"scrolling":            testScrolling,
		"live tail":            testLiveTail,
		"download":             testDownload,
		"writers":              testWriters,
		"keyboard":             testKeyboard,
		"looks":                testLooks,
		"a long line":          testLongLine,
		"markup stays text":    testMarkupStaysText,
		"a shared link":        testSharedLink,
		"what is missing":      testWhatIsMissing,
		"the plugin has ended": testPluginHasEnded,
	} {
		t.Run(name, func(t *testing.T) { test(scene{T: t, node: node, browser: chromium}) })
	}
}

func (s scene) open(namespace string) *browser.Tab { return s.openSource(s.node, namespace) }

func (s scene) openSource(source logapi.Source, namespace string) *browser.Tab {
	address, _ := s.node.Serve(s, source, namespace)
	return s.browser.Open(s, address)
}

// history returns lines that are a tenth of a second apart, and end a second ago.
func history(texts ...string) (lines []sample.Line) {
	end := time.Now().Add(-time.Second)
	for i, text := range texts {
		lines = append(lines, sample.Line{Time: end.Add(time.Duration(i-len(texts)) * 100 * time.Millisecond), Text: text})
	}
	return lines
}

func numbered(first, last int) (texts []string) {
	for i := first; i <= last; i++ {
		texts = append(texts, fmt.Sprintf("seq=%d done", i))
	}
	return texts
}

// awaitOnly waits until there are such elements, and each has the text.
func awaitOnly(tab *browser.Tab, selector, text string) {
	tab.AwaitTexts(selector, "only "+text, func(texts []string) bool {
		return len(texts) > 0 && !slices.ContainsFunc(texts, func(each string) bool { return !strings.Contains(each, text) })
	})
}

func awaitExactly(tab *browser.Tab, selector string, want ...string) {
	tab.AwaitTexts(selector, fmt.Sprintf("%q", want), func(texts []string) bool { return slices.Equal(texts, want) })
}

func (s scene) view(tab *browser.Tab) url.Values {
	address, err := url.Parse(tab.Address())
	program.Must(s, err)
	return address.Query()
}

func style(tab *browser.Tab, selector, property string) string {
	return browser.Eval[string](tab, `(s, p) => getComputedStyle(document.querySelector(s)).getPropertyValue(p)`, selector, property)
}
