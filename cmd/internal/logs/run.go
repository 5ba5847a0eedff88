package logs

import (
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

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

// Print prints the query's lines from source, or their counts.
func (f *Flags) Print(source logapi.Source, q merge.Query) error {
	stdout := f.command.OutOrStdout()
	status := &statusLine{to: os.Stderr, dueAt: time.Now().Add(time.Second)}
	defer status.clear()
	// A pager at the other end of a pipe may have the terminal.
	if (q.Filter.HasPatterns() || f.count) && isTerminal(os.Stderr) && !isPipe(stdout) && os.Getenv("TERM") != "dumb" {
		q.Progress = status.show
	}
	write := f.printLines
	if f.count {
		write = f.printCounts
	}
	err := write(source, q, status)
	if _, isChoice := errors.AsType[merge.ChoiceError](err); isChoice {
		return cli.Usage(err)
	}
	return err
}

func (f *Flags) printLines(source logapi.Source, q merge.Query, status *statusLine) error {
	stdout := f.command.OutOrStdout()
	out := newPrinter(status.above(stdout), status.notesAbove(Notes(f.command)), f.formatFor(q, stdout))
	err := merge.Read(f.command.Context(), source, q, out)
	if outErr := out.close(); errors.Is(outErr, errLimitReached) || isClosedPipe(outErr) {
		return nil
	} else if outErr != nil {
		return outErr
	}
	return err
}

func isPipe(out io.Writer) bool {
	file, isFile := out.(*os.File)
	if !isFile {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeNamedPipe != 0
}

// isClosedPipe matters on Windows, which has no SIGPIPE to end a program whose reader has gone.
func isClosedPipe(err error) bool {
	const brokenPipe, noData = syscall.Errno(109), syscall.Errno(232)
	if runtime.GOOS == "windows" {
		return errors.Is(err, brokenPipe) || errors.Is(err, noData)
	}
	return errors.Is(err, syscall.EPIPE)
}
