package main

import (
	"cmp"
	"encoding"
	"reflect"
	"regexp"
	"strings"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
)

const (
	number          = `(\d+\.?\d*|\.\d+)`
	sizePattern     = `0|\d{4,}|` + number + `([KMGTPE]i|[kMGTPE]|[eE]\+?\d+)`
	durationPattern = `0|(` + number + `\s*(ns|us|µs|ms|[smhdwSHDW]|(?i:(sec|second|min|minute|hr|hour|day|wk|week)s?))\s*)+`

	dnsLabel      = `[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?`
	domain        = dnsLabel + `(\.` + dnsLabel + `)*`
	labelValue    = `[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?`
	labelKey      = `(` + domain + `/)?` + labelValue
	namespaceGlob = `([-a-z0-9*?^\]]|\[\^?([a-z0-9](-[a-z0-9])?)+\])+`
	keyPart       = `[A-Za-z0-9_][A-Za-z0-9_.=-]{0,127}`
	imageGlob     = `\*\*|(\*?([^\s*\[]|\[[^\s\]]+\]))*\*?(/\*\*)?`
)

// textPatterns are the forms of the settings that are text, or lists of text, by their paths.
var textPatterns = map[string]string{
	"logging.format":                      "text|json",
	"bucket.url":                          `s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/` + keyPart + `)*/?`,
	"bucket.endpoint":                     `https?://[^/@?#\s]+/?`,
	"bucket.region":                       keyPart,
	"bucket.cluster":                      keyPart,
	"bucket.caFile":                       "/.*",
	"bucket.encryption":                   config.EncryptionS3 + "|" + config.EncryptionKMS,
	"bucket.excludeNamespaces":            namespaceGlob,
	"excludeNamespaces":                   namespaceGlob,
	"leaderElection.resourceNamespace":    dnsLabel,
	"nodeObjects.resources.namespace":     dnsLabel,
	"nodeObjects.resources.nodeNameLabel": labelKey,
	"namespaceOverrides.namespaces":       namespaceGlob,
	"rules.name":                          dnsLabel,
	"rules.resource":                      strings.Join(config.CoreResources, "|") + `|` + dnsLabel + `\.` + domain,
	"rules.namespaces":                    namespaceGlob,
	"rules.state":                         "succeeded|failed|evicted|pending|unused|idle",
	"rules.groupBy":                       labelKey,
	"expiry.annotationPrefix":             domain,
	"cleanupJobs.defaultImage":            `[^\s*?\[]+`,
	"cleanupJobs.allowedImages":           imageGlob,
}

// settings describes a program's file.
func settings(header config.Header, t reflect.Type) *schema {
	root := setting(t)
	root.Properties["apiVersion"] = of("string").matching(regexp.QuoteMeta(header.APIVersion))
	root.Properties["kind"] = of("string").matching(header.Kind)
	for path, pattern := range textPatterns {
		if s := root.find(path); s != nil {
			s.matching(pattern)
		}
	}
	// As in the program, what narrows a deletion may not be empty.
	if excluded := root.Properties["excludeNamespaces"]; excluded != nil {
		excluded.Type, excluded.Pattern = []string{"array"}, ""
		for _, key := range root.find("nodeObjects.resources").Properties {
			key.Type, key.Not = []string{"string", "integer"}, &schema{Type: []string{"string"}, Pattern: `^\s*$`}
		}
	}
	if expiry := root.Properties["expiry"]; expiry != nil {
		expiry.Properties["resources"].UniqueItems = true
	}
	return root
}

// bucketValues has the agent's bucket settings, but for the file that the chart makes, and the Secrets.
func bucketValues() *schema {
	s := settings(config.Header{}, reflect.TypeFor[config.Agent]()).Properties["bucket"]
	s.Type, s.Pattern = []string{"object", "null"}, ""
	delete(s.Properties, "caFile")
	s.Properties["ca"] = of("string")
	s.Properties["agentSecret"], s.Properties["logAPISecret"] = of("string").matching(domain), of("string").matching(domain)
	return s
}

// find returns the schema of a setting, or of its items if it is a list. It is nil for the other program's.
func (s *schema) find(path string) *schema {
	for key := range strings.SplitSeq(path, ".") {
		if s = s.Properties[key]; s == nil {
			return nil
		}
		s = cmp.Or(s.Items, s)
	}
	return s
}

// size refuses a bare 10, whose unit was surely forgotten.
func size(pattern string) *schema {
	s := of("string", "integer").matching(pattern)
	s.Not = &schema{Type: []string{"integer"}, Minimum: new(1), Maximum: new(int(units.Ki) - 1)}
	return s
}

// nodeOverride has the agent's settings but for those that are the same on all nodes.
func nodeOverride() *schema {
	settings := map[string]*schema{}
	for field := range reflect.TypeFor[config.Agent]().Fields() {
		if key := field.Tag.Get("yaml"); !field.Anonymous && key != "nodeOverrides" {
			settings[key] = setting(field.Type)
		}
	}
	selector := &schema{
		Type: []string{"object"}, MinProperties: 1, PropertyNames: &schema{Pattern: "^" + labelKey + "$"},
		PatternProperties: map[string]*schema{"": of("string", "integer", "boolean").matching(labelValue)},
	}
	override := &schema{Type: []string{"object"}, Required: []string{"nodeSelector"}}
	return override.closed(map[string]*schema{"nodeSelector": selector, "config": of("object").closed(settings)})
}

// setting describes a type of internal/config. It catches slips of form; _checks.tpl has the ranges.
func setting(t reflect.Type) *schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch t {
	case reflect.TypeFor[config.NodeOverride]():
		return nodeOverride()
	case reflect.TypeFor[config.Selector]():
		return of("object", "string").closed(map[string]*schema{
			"matchLabels": of("object"), "matchExpressions": setting(reflect.TypeFor[[]config.Requirement]()),
		})
	case reflect.TypeFor[units.Size]():
		return size(sizePattern)
	case reflect.TypeFor[units.Share]():
		return size(sizePattern + "|" + number + `\s*%|(?i:auto)`)
	case reflect.TypeFor[units.Duration]():
		s := of("string", "integer").matching(durationPattern)
		s.Minimum, s.Maximum = new(0), new(0) // Only zero needs no unit.
		return s
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return of("string", "integer")
	}
	switch t.Kind() {
	case reflect.Bool:
		// The templates would take the string "false" for true, and an empty value must not turn a dry run off.
		return &schema{Type: []string{"boolean"}}
	case reflect.Int:
		return of("integer", "string").matching(`\d+`)
	case reflect.Map:
		return of("object")
	case reflect.Slice:
		s := of("array", "string").matching("")
		s.Items = setting(t.Elem())
		return s
	case reflect.Struct:
		properties := map[string]*schema{}
		for _, field := range reflect.VisibleFields(t) {
			if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" {
				properties[key] = setting(field.Type)
			}
		}
		return of("object", "string").matching("").closed(properties)
	default:
		return of("string", "integer")
	}
}
