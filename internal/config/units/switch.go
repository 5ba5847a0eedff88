package units

import (
	"fmt"
	"strings"
)

// ParseSwitch reads true or false. Every switch, in a file or on an object, takes these spellings.
func ParseSwitch(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.64q is neither true nor false", text)
}
