package main

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"sort"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/config/units"
)

// valueRange is what a program accepts for one numeric setting. Min is empty if there is none.
type valueRange struct {
	Kind string `yaml:"kind"`
	// Zero says that 0 is accepted too, wherever Min is.
	Zero bool   `yaml:"zero"`
	Min  string `yaml:"min,omitempty"`
	Max  string `yaml:"max"`
}

// numberKind is one way to write a number.
type numberKind struct {
	name   string
	format func(int) string
	// largest is the most that can be written, and usual holds a value that is accepted for any such setting.
	largest int
	usual   []int
}

func formatSize(bytes int) string { return units.Size(bytes).String() }

var (
	usualSizes  = []int{int(10 * units.Mi), int(units.Gi)}
	numberKinds = map[reflect.Type]numberKind{
		reflect.TypeFor[int]():         {"count", func(n int) string { return fmt.Sprint(n) }, math.MaxInt32, []int{5, 1, 100}},
		reflect.TypeFor[units.Size]():  {"size", formatSize, math.MaxInt64 / 4, usualSizes},
		reflect.TypeFor[units.Share](): {"size", formatSize, math.MaxInt64 / 4, usualSizes},
		reflect.TypeFor[units.Duration](): {
			"duration", func(n int) string { return units.Duration(n).String() }, math.MaxInt64, []int{int(time.Minute), int(time.Hour)},
		},
	}
)

// ranges finds the bounds of each numeric setting by trying values on the
// program's own rules, so that the chart cannot come to differ from them.
func ranges[S config.Settings](defaults func() S) func() ([]byte, error) {
	return func() ([]byte, error) {
		found := map[string]valueRange{}
		for path, kind := range numericSettings(reflect.TypeFor[S](), "") {
			bounds, ok := kind.search(func(value int) bool {
				flag := config.Override{Field: path, Value: kind.format(value)}
				_, err := config.Source[S]{Defaults: defaults, Overrides: []config.Override{flag}}.Load()
				return err == nil
			})
			if !ok {
				return nil, fmt.Errorf("%s accepts none of the usual values of a %s: add one that it does", path, kind.name)
			}
			found[path] = bounds
		}
		var document yaml.Node
		if err := document.Encode(found); err != nil {
			return nil, err
		}
		for _, node := range document.Content {
			node.Style = yaml.FlowStyle
		}
		content, err := yaml.Marshal(&document)
		return append([]byte(header), content...), err
	}
}

// numericSettings returns the settings outside lists, by their paths.
func numericSettings(structure reflect.Type, prefix string) map[string]numberKind {
	found := map[string]numberKind{}
	for _, field := range reflect.VisibleFields(structure) {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		t := field.Type
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		switch kind, isNumber := numberKinds[t]; {
		case key == "":
		case isNumber:
			found[prefix+key] = kind
		case t.Kind() == reflect.Struct:
			maps.Copy(found, numericSettings(t, prefix+key+"."))
		}
	}
	return found
}

// search takes the accepted values above zero to be one interval.
func (k numberKind) search(accepts func(int) bool) (valueRange, bool) {
	index := slices.IndexFunc(k.usual, accepts)
	if index < 0 {
		return valueRange{}, false
	}
	usual := k.usual[index]
	least := 1 + sort.Search(usual, func(i int) bool { return accepts(1 + i) })
	most := usual + sort.Search(k.largest-usual, func(i int) bool { return !accepts(usual + 1 + i) })

	bounds := valueRange{Kind: k.name, Zero: accepts(0), Max: k.format(most)}
	if least > 1 || !bounds.Zero {
		bounds.Min = k.format(least)
	}
	return bounds, true
}
