// Package units owns how sizes and durations are written, in settings and in
// annotations alike. Its errors say what the text would have meant.
package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Size is a number of bytes, written as a Kubernetes quantity.
type Size int64

// The binary units.
const (
	Ki Size = 1 << (10 * (iota + 1))
	Mi
	Gi
)

// The exponent is kept short because the quantity parser takes time in proportion to its value.
var sizePattern = regexp.MustCompile(`^([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)(\s*)([A-Za-z]*)$`)

// ParseSize reads a Kubernetes quantity, and refuses those that are valid but
// almost surely a slip, such as 10m and a bare 10.
func ParseSize(text string) (Size, error) {
	text = strings.TrimSpace(text)
	parts := sizePattern.FindStringSubmatch(text)
	if parts == nil {
		return 0, fmt.Errorf("%q is not a size: write a number and a unit, such as 10Mi", text)
	}
	number, unit := parts[1], parts[3]
	quantity, err := resource.ParseQuantity(text)
	switch {
	case err != nil && parts[2] != "" && unit == binaryUnit(unit):
		return 0, fmt.Errorf("%q has a space before its unit: write %s%s", text, number, unit)
	case err != nil && binaryUnit(unit) != "":
		return 0, fmt.Errorf("%q: %s is not a Kubernetes unit: did you mean %s%s", text, unit, number, binaryUnit(unit))
	case err != nil:
		return 0, fmt.Errorf("%q: %s is not a Kubernetes unit: use Ki, Mi, Gi or Ti", text, unit)
	case quantity.IsZero():
		return 0, nil
	case quantity.Sign() < 0:
		return 0, fmt.Errorf("%q is negative", text)
	case unit == "m":
		return 0, fmt.Errorf("%q: m means a thousandth of a byte: did you mean %sMi", text, number)
	case unit == "u" || unit == "n":
		return 0, fmt.Errorf("%q: %s means a fraction of a byte: use Ki, Mi, Gi or Ti", text, unit)
	case quantity.CmpInt64(math.MaxInt64/4) > 0:
		return 0, fmt.Errorf("%q is too large", text)
	case unit == "" && quantity.CmpInt64(int64(Ki)) < 0:
		return 0, fmt.Errorf("%q has no unit, so it means %s bytes: did you mean %sMi", text, number, number)
	}
	return Size(quantity.Value()), nil
}

var longExponent = regexp.MustCompile(`[eE][+-]?\d{3}`)

// ParseQuantity reads whatever Kubernetes does, but for an exponent that would keep the parser busy.
func ParseQuantity(text string) (resource.Quantity, error) {
	if longExponent.MatchString(text) {
		return resource.Quantity{}, resource.ErrNumeric
	}
	return resource.ParseQuantity(text)
}

// binaryUnit returns the unit that MB, mb, MiB and the like stand for, or "".
func binaryUnit(unit string) string {
	letter := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(unit), "B"), "I")
	if len(letter) == 1 && strings.Contains("KMGTP", letter) {
		return letter + "i"
	}
	return ""
}

// String returns the exact size, in a form that ParseSize reads.
func (s Size) String() string {
	if s > 0 && s < Ki { // So small a number is refused without a unit.
		return strconv.FormatFloat(float64(s)/float64(Ki), 'f', -1, 64) + "Ki"
	}
	format := resource.BinarySI
	if s%Ki != 0 {
		format = resource.DecimalSI
	}
	return resource.NewQuantity(int64(s), format).String()
}

// Rounded returns the size to one decimal, for people to read.
func (s Size) Rounded() string {
	if s < Ki {
		return strconv.FormatInt(int64(s), 10) + "B"
	}
	value, unit := float64(s)/1024, 0
	for ; value >= 1024; unit++ {
		value /= 1024
	}
	return fmt.Sprintf("%.1f%ci", value, "KMGTPE"[unit])
}

// MarshalText implements encoding.TextMarshaler.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error { return assign(s, ParseSize, text) }

// assign leaves target as it was if text is bad.
func assign[T Size | Duration | Share](target *T, parse func(string) (T, error), text []byte) error {
	value, err := parse(string(text))
	if err == nil {
		*target = value
	}
	return err
}

// Share is a part of a filesystem: a size, a percentage of the whole, or auto.
type Share struct {
	Size    Size
	Percent float64
	Auto    bool
}

func parseShare(text string) (Share, error) {
	if strings.EqualFold(strings.TrimSpace(text), "auto") {
		return Share{Auto: true}, nil
	}
	number, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	if !isPercent {
		size, err := ParseSize(text)
		if err != nil {
			return Share{}, fmt.Errorf("%w (a percentage, such as 10%%, works too, and so does auto)", err)
		}
		return Share{Size: size}, nil
	}
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !(percent >= 0 && percent < 100) {
		return Share{}, fmt.Errorf("%q is not a percentage from 0 to below 100", text)
	}
	return Share{Percent: percent}, nil
}

// MarshalText implements encoding.TextMarshaler.
func (s Share) MarshalText() ([]byte, error) {
	if s.Auto {
		return []byte("auto"), nil
	}
	if s.Percent > 0 {
		return fmt.Appendf(nil, "%g%%", s.Percent), nil
	}
	return s.Size.MarshalText()
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Share) UnmarshalText(text []byte) error { return assign(s, parseShare, text) }
