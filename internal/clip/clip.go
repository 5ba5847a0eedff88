// Package clip owns the length of the messages that sweepd writes to the API server.
package clip

import "strings"

const (
	maxMessage = 1024
	ellipsis   = "..."
)

// Message shortens text to what an Event or a condition should hold, without splitting a character.
func Message(text string) string {
	if len(text) <= maxMessage {
		return text
	}
	return strings.ToValidUTF8(text[:maxMessage-len(ellipsis)], "") + ellipsis
}
