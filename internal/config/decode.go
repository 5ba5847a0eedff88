package config

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/sweepd/sweepd/internal/config/units"
)

// decoder fills a struct from a YAML tree. The libraries' own decoders stop at
// the first bad value and do not name its field; this one goes on, and does.
type decoder struct {
	problems []Problem
	// lines tells where each field stood, for the problems that validation finds later.
	lines map[string]int
	// open has the types of the lists that are being decoded.
	open map[reflect.Type]bool
}

func newDecoder() *decoder { return &decoder{lines: map[string]int{}, open: map[reflect.Type]bool{}} }

func (d *decoder) fail(path *field.Path, node *yaml.Node, detail string) {
	d.problems = append(d.problems, Problem{Field: path.String(), Line: node.Line, Detail: detail})
}

func (d *decoder) decode(node *yaml.Node, target reflect.Value, path *field.Path) {
	node = dealias(node)
	d.lines[path.String()] = node.Line
	if node.Tag == "!!null" && target.Kind() == reflect.Pointer {
		target.SetZero() // This lets an override unset what the file around it sets.
	}
	if isBlank(node) {
		return // Null or empty takes the default.
	}
	_, isText := target.Addr().Interface().(encoding.TextUnmarshaler)
	if target.Type() == reflect.TypeFor[Selector]() && node.Kind == yaml.ScalarNode {
		isText = true
	}
	switch {
	case target.Kind() == reflect.Pointer:
		d.decodePointer(node, target, path)
	case target.Kind() == reflect.Map:
		d.decodeMap(node, target, path)
	case target.Kind() == reflect.Struct && !isText:
		d.decodeStruct(node, target, path)
	case target.Kind() == reflect.Slice:
		d.decodeList(node, target, path)
	case node.Kind != yaml.ScalarNode:
		d.fail(path, node, "must be a single value, not a list or a map")
	default:
		if err := setScalar(target, node.Value); err != nil {
			d.fail(path, node, err.Error())
		}
	}
}

func (d *decoder) decodeStruct(node *yaml.Node, target reflect.Value, path *field.Path) {
	fields := fieldsOf(target.Type())
	if node.Kind != yaml.MappingNode {
		d.fail(path, node, "must be a map with the keys "+strings.Join(keysOf(fields), ", "))
		return
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		child := path.Child(key.Value)
		index := slices.Index(keysOf(fields), key.Value)
		switch first, repeated := seen[key.Value]; {
		case repeated:
			d.fail(child, key, fmt.Sprintf("is set twice, first on line %d", first))
		case index < 0:
			d.fail(child, key, unknownKey(key.Value, target.Type()))
		case target.Type() == reflect.TypeFor[Rule]() && key.Value != "confirm" && isEmpty(value):
			// A template that lacks its value must not make a rule delete more.
			d.fail(child, key, "is empty, which could widen the rule: give it a value, or remove it")
		case emptyIsRefused(target.Type(), fields[index]) && isBlank(value):
			d.fail(child, key, "is empty, and its default could delete what was meant to stay: give it a value, or remove it")
		default:
			seen[key.Value] = key.Line
			d.decode(value, target.FieldByIndex(fields[index].Index), child)
		}
	}
}

// emptyIsRefused reports whether a setting is a switch, or narrows what is deleted. A template that lacks its value must not undo that.
func emptyIsRefused(parent reflect.Type, setting reflect.StructField) bool {
	isSwitch := setting.Type == reflect.TypeFor[bool]() || setting.Type == reflect.TypeFor[*bool]()
	return isSwitch || parent == reflect.TypeFor[NodeResource]() || keyOf(setting) == "excludeNamespaces"
}

func (d *decoder) decodeList(node *yaml.Node, target reflect.Value, path *field.Path) {
	if node.Kind != yaml.SequenceNode {
		d.fail(path, node, "must be a list, such as [a, b]")
		return
	}
	if len(node.Content) == 0 && target.IsNil() {
		return
	}
	// Only nodeOverrides could hold a list of its own type.
	if d.open[target.Type()] {
		d.fail(path, node, "cannot be nested")
		return
	}
	d.open[target.Type()] = true
	defer delete(d.open, target.Type())
	target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		d.decode(item, target.Index(i), path.Index(i))
	}
}

// decodePointer never writes through the old pointer, which copies of the settings share.
func (d *decoder) decodePointer(node *yaml.Node, target reflect.Value, path *field.Path) {
	value, before := reflect.New(target.Type().Elem()), len(d.problems)
	d.decode(node, value.Elem(), path)
	if len(d.problems) == before {
		target.Set(value)
	}
}

// decodeMap fills a map whose keys are strings of the user's choice.
func (d *decoder) decodeMap(node *yaml.Node, target reflect.Value, path *field.Path) {
	if node.Kind != yaml.MappingNode {
		d.fail(path, node, "must be a map, such as {key: value}")
		return
	}
	target.Set(reflect.MakeMap(target.Type()))
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := reflect.ValueOf(pair[0].Value), reflect.New(target.Type().Elem()).Elem()
		if target.MapIndex(key).IsValid() {
			d.fail(path.Key(pair[0].Value), pair[0], "is set twice")
		}
		d.decode(pair[1], value, path.Key(pair[0].Value))
		target.SetMapIndex(key, value)
	}
}

// setScalar works from the text as written, so quotes make no difference and 010 is ten.
func setScalar(target reflect.Value, text string) error {
	text = strings.TrimSpace(text)
	switch value := target.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return value.UnmarshalText([]byte(text))
	case *Selector:
		selector, err := parseSelector(text)
		if err != nil {
			return err
		}
		*value = selector
	case *string:
		*value = text
	case *int:
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || number != float64(int32(number)) {
			return fmt.Errorf("%q is not a whole number within range", text)
		}
		*value = int(number)
	case *bool:
		on, err := units.ParseSwitch(text)
		if err != nil {
			return err
		}
		*value = on
	default:
		return errors.New("has a type that sweepd cannot read: " + target.Type().String())
	}
	return nil
}

// fieldsOf lists a struct's settings, with those of embedded structs.
func fieldsOf(structure reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(structure), func(f reflect.StructField) bool { return keyOf(f) == "" })
}

func keyOf(f reflect.StructField) string {
	key, _, _ := strings.Cut(f.Tag.Get("yaml"), ",")
	return key
}

func keysOf(fields []reflect.StructField) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = keyOf(f)
	}
	return keys
}
