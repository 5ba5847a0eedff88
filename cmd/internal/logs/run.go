package logs

import (
	"errors"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/merge"
)

// Notes returns a function that writes a message to the command's standard error.
func Notes(command *cobra.Command) func(string) {
	return func(message string) {
		command.PrintErrln(command.Root().Name()+":", clip.Lines(strings.Split(message, "\n")))
	}
}

// Print prints the query's lines from source.
func (f *Flags) Print(source logapi.Source, q merge.Query) error {
	stdout := f.command.OutOrStdout()
	out := newPrinter(stdout, Notes(f.command), f.formatFor(q, stdout))
	err := merge.Read(f.command.Context(), source, q, out)
	if outErr := out.close(); errors.Is(outErr, errLimitReached) || isClosedPipe(outErr) {
		return nil
	} else if outErr != nil {
		return outErr
	}
	if _, isChoice := errors.AsType[merge.ChoiceError](err); isChoice {
		return cli.Usage(err)
	}
	return err
}

// isClosedPipe matters on Windows, which has no SIGPIPE to end a program whose reader has gone.
func isClosedPipe(err error) bool {
	const brokenPipe, noData = syscall.Errno(109), syscall.Errno(232)
	if runtime.GOOS == "windows" {
		return errors.Is(err, brokenPipe) || errors.Is(err, noData)
	}
	return errors.Is(err, syscall.EPIPE)
}
