package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/internal/version"
)

// ConfigCommand returns `config check FILE` and `config defaults`. more is for Source.Check, and may be nil.
func ConfigCommand[S config.Settings](defaults func() S, more func(S) []config.Problem) *cobra.Command {
	var show bool
	var dropIns *fileName
	check := &cobra.Command{
		Use:   "check FILE",
		Short: "Report everything that is wrong with a configuration file",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := new(fileName).Set(args[0]); err != nil {
				return Usage(err)
			}
			settings, err := config.Source[S]{Defaults: defaults, Check: more, Path: args[0], DropInDir: string(*dropIns)}.Load()
			if err != nil {
				return err
			}
			if warnings := settings.Warnings(); len(warnings) > 0 {
				for line := range strings.SplitSeq((&config.Error{Path: args[0], Problems: warnings}).Error(), "\n") {
					command.PrintErrf("%s: warning: %s\n", command.Root().Name(), line)
				}
			}
			if show {
				return config.Format(command.OutOrStdout(), settings)
			}
			if info, err := os.Stat(args[0]); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
				command.PrintErrf("%s: %s is empty, so the defaults apply\n", command.Root().Name(), args[0])
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "%s: ok\n", clip.Line(args[0]))
			return err
		},
	}
	dropIns = addDropInFlag(check, defaults)
	check.Flags().BoolVar(&show, "show", false, "print the settings that the file results in")
	parent := &cobra.Command{
		Use:   "config",
		Short: "Check a configuration file, or print the defaults",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return Usage(errors.New("say check FILE, or defaults")) },
	}
	parent.AddCommand(check, &cobra.Command{
		Use:   "defaults",
		Short: "Print the default configuration",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return config.Format(command.OutOrStdout(), defaults())
		},
	})
	return parent
}

// VersionCommand returns `version`.
func VersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(command.OutOrStdout(), "%s %s (%s, %s/%s)\n",
				command.Root().Name(), version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
