package main

import (
	"encoding/json"
	"os"
	"reflect"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/sweepd/sweepd/internal/config"
)

// schema is the part of JSON Schema that the chart needs.
type schema struct {
	Schema               string             `json:"$schema,omitempty"`
	Ref                  string             `json:"$ref,omitempty"`
	Definitions          map[string]*schema `json:"definitions,omitempty"`
	Type                 []string           `json:"type,omitempty"`
	Enum                 []*string          `json:"enum,omitempty"`
	Pattern              string             `json:"pattern,omitempty"`
	Minimum              *int               `json:"minimum,omitempty"`
	Maximum              *int               `json:"maximum,omitempty"`
	MinProperties        int                `json:"minProperties,omitempty"`
	UniqueItems          bool               `json:"uniqueItems,omitempty"`
	Required             []string           `json:"required,omitempty"`
	PropertyNames        *schema            `json:"propertyNames,omitempty"`
	PatternProperties    map[string]*schema `json:"patternProperties,omitempty"`
	Not                  *schema            `json:"not,omitempty"`
	Items                *schema            `json:"items,omitempty"`
	Properties           map[string]*schema `json:"properties,omitempty"`
	AdditionalProperties *bool              `json:"additionalProperties,omitempty"`
}

// of admits null too, which means the default.
func of(types ...string) *schema { return &schema{Type: append(types, "null")} }

func (s *schema) matching(pattern string) *schema {
	s.Pattern = `^\s*(` + pattern + `)?\s*$`
	return s
}

func (s *schema) closed(properties map[string]*schema) *schema {
	s.Properties, s.AdditionalProperties = properties, new(false)
	return s
}

func oneOf(choices ...string) *schema {
	s := &schema{Enum: []*string{nil}}
	for _, choice := range choices {
		s.Enum = append(s.Enum, &choice)
	}
	return s
}

// valuesSchema admits the keys of values.yaml and no others, with the types that they have there.
func valuesSchema() ([]byte, error) {
	text, err := os.ReadFile(chart + "/values.yaml")
	if err != nil {
		return nil, err
	}
	var values yaml.Node
	if err := yaml.Unmarshal(text, &values); err != nil {
		return nil, err
	}
	alerts, err := alertTuning()
	if err != nil {
		return nil, err
	}
	automatic := of("boolean", "string").matching("auto")
	resources := of("object").closed(map[string]*schema{"requests": of("object"), "limits": of("object"), "claims": of("array")})
	positive := &schema{Type: []string{"integer", "null"}, Minimum: new(1)}
	root := infer(values.Content[0], "", map[string]*schema{
		".image.tag":            of("string", "integer"),
		".image.pullPolicy":     oneOf("Always", "IfNotPresent", "Never"),
		".agent.config":         settings(config.DefaultAgent().Header, reflect.TypeFor[config.Agent]()),
		".agent.runtime":        oneOf("auto", "containerd", "crio", "k3s", "k0s", "microk8s"),
		".agent.logDirs":        {Type: []string{"array", "null"}, Items: &schema{Type: []string{"string"}, Pattern: "^/."}},
		".agent.resources":      resources,
		".controller.config":    settings(config.DefaultController().Header, reflect.TypeFor[config.Controller]()),
		".controller.resources": resources,
		".dashboards.labels":    of("object"),

		".bucket": bucketValues(),

		".openShift":               automatic,
		".priorityClassQuota":      automatic,
		".agent.settingsUpdate":    oneOf("rollout", "live"),
		".agent.mountPropagation":  oneOf("HostToContainer", "None"),
		".agent.kubeletAccess":     oneOf("token", "verified", "none"),
		".agent.kubeletConfigFile": of("string").matching("/.+"),
		".agent.kubeletConfigDir":  of("string").matching("/.+"),
		".prometheusRule.alerts":   alerts,

		".logAPI.resources":         resources,
		".logAPI.port":              {Type: []string{"integer", "null"}, Minimum: new(1024), Maximum: new(65535)},
		".logAPI.replicas":          positive,
		".logAPI.maxStreams":        positive,
		".logAPI.maxStreamsPerNode": positive,

		".agent.appArmorProfile": of("object").closed(map[string]*schema{
			"type": oneOf("Unconfined", "RuntimeDefault", "Localhost"), "localhostProfile": of("string"),
		}),

		".agent.updateStrategy.rollingUpdate.maxSurge":       of("string", "integer"),
		".agent.updateStrategy.rollingUpdate.maxUnavailable": of("string", "integer"),
	})
	root.Schema = "http://json-schema.org/draft-07/schema#"
	// Helm hands these to a chart that is another's dependency.
	root.Properties["global"], root.Properties["enabled"] = of("object"), of("boolean")
	content, err := json.MarshalIndent(root, "", "  ")
	return append(content, '\n'), err
}

var alertName = regexp.MustCompile(`- alert: (\w+)`)

// alertTuning admits the chart's alerts by name.
func alertTuning() (*schema, error) {
	tuning := of("object").closed(map[string]*schema{
		"enabled": of("boolean"), "for": of("string").matching(`(\d+(ms|[smhdwy]))+`),
		"threshold": of("number", "string").matching(number), "expr": of("string"),
		"labels": of("object"), "annotations": of("object"),
	})
	alerts := map[string]*schema{}
	for _, program := range []string{"agent", "controller"} {
		text, err := os.ReadFile(chart + "/alerts/" + program + ".yaml")
		if err != nil {
			return nil, err
		}
		for _, match := range alertName.FindAllStringSubmatch(string(text), -1) {
			alerts[match[1]] = &schema{Ref: "#/properties/prometheusRule/properties/alerts/definitions/alert"}
		}
	}
	s := of("object").closed(alerts)
	s.Definitions = map[string]*schema{"alert": tuning}
	return s, nil
}

// infer takes an empty map for one that the user fills freely.
func infer(node *yaml.Node, path string, given map[string]*schema) *schema {
	if s := given[path]; s != nil {
		return s
	}
	if node.Kind != yaml.MappingNode || len(node.Content) == 0 {
		return of(map[string]string{"!!map": "object", "!!seq": "array", "!!str": "string", "!!int": "integer", "!!bool": "boolean"}[node.Tag])
	}
	properties := map[string]*schema{}
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i].Value
		properties[key] = infer(node.Content[i+1], path+"."+key, given)
	}
	return of("object").closed(properties)
}
