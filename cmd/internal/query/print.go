package query

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/merge"
	"github.com/sweepd/sweepd/logapi/printer"
)

// Notes returns a function that writes a message to the command's standard error.
func Notes(command *cobra.Command) func(string) {
	return func(message string) {
		command.PrintErrln(command.Root().Name()+":", clip.Lines(strings.Split(message, "\n")))
	}
}

// Print prints the query's lines from source.
func (f *Flags) Print(source logapi.Source, q merge.Query) error {
	return f.PrintWith(q, func(ctx context.Context, out *printer.Printer) error {
		return merge.Print(ctx, source, q, out, Notes(f.command))
	})
}

// PrintWith gives read the printer that the flags ask for, and turns its error into the command's.
func (f *Flags) PrintWith(q merge.Query, read func(context.Context, *printer.Printer) error) error {
	stdout := f.command.OutOrStdout()
	out := printer.New(stdout, f.Format(q, stdout))
	err := read(f.command.Context(), out)
	if outErr := out.Close(); errors.Is(outErr, printer.ErrLimitReached) || isClosedPipe(outErr) {
		return nil
	} else if outErr != nil {
		return outErr
	}
	if _, isChoice := errors.AsType[merge.ChoiceError](err); isChoice {
		return cli.Usage(err)
	}
	return err
}
