// Package cli owns the command-line behaviour that the programs share: exit
// statuses, flags that override settings, and the config and version commands.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/version"
)

// usageError is a wrong call that only the command itself could detect.
type usageError struct{ error }

// Usage marks err as the caller's mistake, for exit status 2.
func Usage(err error) error { return usageError{err} }

// Main runs the command until it ends or a signal asks it to, and returns the
// exit status: 0 done, 1 failed, 2 wrong call or configuration.
func Main(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the program at once.

	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetErr(clip.Terminal(root.ErrOrStderr())) // Messages quote keys and the names of directories.
	root.Version = version.String()
	root.Flags().Bool("version", false, "print the version") // Cobra's own would take -v, which is verbosity in Kubernetes.
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if _, isConfig := errors.AsType[*config.Error](err); isConfig {
		fmt.Fprintf(root.ErrOrStderr(), "%s: bad configuration:\n  %s\n", root.Name(), strings.ReplaceAll(err.Error(), "\n", "\n  "))
		return 2
	}
	fmt.Fprintf(root.ErrOrStderr(), "%s: %s\n", root.Name(), clip.Lines(strings.Split(err.Error(), "\n")))
	if _, isUsage := errors.AsType[usageError](err); isUsage || !started {
		fmt.Fprintf(root.ErrOrStderr(), "See '%s --help'.\n", command.CommandPath())
		return 2
	}
	return 1
}
