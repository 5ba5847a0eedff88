package cli

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/internal/clip"
)

// OutputFormat is the value of -o.
type OutputFormat string

// The formats.
const (
	TableOutput OutputFormat = "table"
	JSONOutput  OutputFormat = "json"
)

// AddOutputFlag adds -o to a command.
func AddOutputFlag(command *cobra.Command) *OutputFormat {
	format := TableOutput
	command.Flags().VarP(&format, "output", "o", "table or json")
	return &format
}

func (f *OutputFormat) String() string { return string(*f) }

// Type implements pflag.Value.
func (*OutputFormat) Type() string { return "FORMAT" }

// Set implements pflag.Value.
func (f *OutputFormat) Set(text string) error {
	if *f = OutputFormat(text); *f != TableOutput && *f != JSONOutput {
		return errors.New("must be table or json")
	}
	return nil
}

// WriteJSON writes one indented value, with no control character left raw.
func WriteJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(clip.Terminal(out))
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
