package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sweepd/sweepd/internal/config/units"
	"github.com/sweepd/sweepd/test/program"
)

func TestANamespaceTakesTheFirstOverrideThatNamesIt(t *testing.T) {
	writeFiles(t, map[string]string{agentFile.Path: `
containerLogMaxSizeCeiling: 20Mi
containerLogMaxAge: 7d
nodeLogMinFree: Auto
namespaceOverrides:
  - {namespaces: [team-a], containerLogMaxSizeCeiling: 2Mi, containerLogMaxAge: 0}
  - {namespaces: [team-*, shop], containerLogMaxSize: 50Mi, archive: {ttl: 1h}}
`})
	settings, err := agentFile.Load()
	program.Must(t, err)
	resolved := settings.Resolve(DefaultLogLimits())
	for namespace, want := range map[string]string{
		"team-a": "2Mi up to 2Mi, 0s, archive 0s",
		"team-b": "50Mi up to 0, 168h, archive 1h",
		"other":  "10Mi up to 20Mi, 168h, archive 0s",
	} {
		s := resolved.For(namespace)
		got := fmt.Sprintf("%s up to %s, %s, archive %s", units.Size(s.MaxSize), units.Size(s.MaxSizeCeiling), units.Duration(s.MaxAge), units.Duration(s.ArchiveTTL))
		if got != want {
			t.Errorf("%s: got %q, want %q", namespace, got, want)
		}
	}
	if ttl := settings.LongestArchiveTTL(); ttl != time.Hour || !settings.NodeLogMinFree.Auto {
		t.Errorf("the longest TTL is %s, and nodeLogMinFree %+v", ttl, settings.NodeLogMinFree)
	}
	var written strings.Builder
	program.Must(t, Format(&written, settings))
	wantAgent(t, "written back", agentFile, written.String(), settings)
}

func TestABadNamespaceOverrideIsNamed(t *testing.T) {
	for override, want := range map[string]string{
		"{containerLogMaxFiles: 3}":                  "namespaceOverrides[0].namespaces: must name a namespace",
		"{namespaces: [Team_A]}":                     "namespaceOverrides[0].namespaces[0]:",
		"{namespaces: [a], containerLogMaxFiles: 1}": "namespaceOverrides[0].containerLogMaxFiles: must be 2 or more",
		"{namespaces: [a], archive: {maxSize: 1Gi}}": "namespaceOverrides[0].archive.maxSize: unknown key",

		"{namespaces: [a], containerLogMaxSize: 9Mi, containerLogMaxSizeCeiling: 1Mi}": "namespaceOverrides[0].containerLogMaxSizeCeiling: must be 0, or",
	} {
		writeFiles(t, map[string]string{agentFile.Path: "namespaceOverrides: [" + override + "]"})
		if _, err := agentFile.Load(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", override, err, want)
		}
	}
}
