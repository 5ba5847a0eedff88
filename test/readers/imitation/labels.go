package main

import (
	"path/filepath"
	"regexp"
	"strings"
)

// Each function returns NAMESPACE POD CONTAINER, or nothing if the collector would ship the line without them.

const linkName = `([a-z0-9](?:[-a-z0-9.]*[a-z0-9])?)_([^_]+)_(.+)-[a-z0-9]{64}\.log$`

var (
	anywhereInTag = regexp.MustCompile(linkName)
	atStartOfTag  = regexp.MustCompile("^" + linkName)
	dots          = regexp.MustCompile(`\.+`)
)

// tagLabels reads a tag, which is the link's name with its runs of dots squeezed.
func tagLabels(pattern *regexp.Regexp, link string) string {
	names := pattern.FindStringSubmatch(dots.ReplaceAllString(filepath.Base(link), "."))
	if names == nil {
		return ""
	}
	return names[2] + " " + names[1] + " " + names[3]
}

func fluentBitLabels(link string) string { return tagLabels(anywhereInTag, link) }
func fluentdLabels(link string) string   { return tagLabels(atStartOfTag, link) }

// filebeatLabels takes the 64 characters before .log for a container's ID, and knows only the container of kubeletLink.
func filebeatLabels(link, kubeletLink string) string {
	if !strings.HasSuffix(link, kubeletLink[len(kubeletLink)-64-len(".log"):]) {
		return ""
	}
	return tagLabels(atStartOfTag, kubeletLink)
}

// directoryLabels reads NAMESPACE_POD_UID/CONTAINER/FILE.
func directoryLabels(path string) string {
	dir := filepath.Dir(path)
	namespace, rest, _ := strings.Cut(filepath.Base(filepath.Dir(dir)), "_")
	pod, _, _ := strings.Cut(rest, "_")
	return namespace + " " + pod + " " + filepath.Base(dir)
}
