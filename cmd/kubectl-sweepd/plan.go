package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/gc/controller"
)

// planFlags is for plan and why.
func (c *cluster) planFlags(command *cobra.Command) func(context.Context) (controller.Target, error) {
	flags := command.Flags()
	file := flags.String("config", "", "The controller's settings to try, in place of the installed ones")
	home := flags.String("controller-namespace", "", "Where the controller is installed (default: look in all namespaces)")
	return func(ctx context.Context) (target controller.Target, err error) {
		if flags.Changed("config") && *file == "" {
			return target, cli.Usage(errors.New("--config: the file name is empty"))
		}
		if target.API, err = c.config.ClientConfig(); err != nil {
			return target, configError(err)
		}
		if target.DefaultNamespace, _, err = c.config.Namespace(); err != nil {
			return target, configError(err)
		}
		target.Namespace, target.ControllerNamespace = c.overrides.Context.Namespace, *home
		if *file != "" {
			target.Settings, err = controller.SettingsSource(*file).Load()
			return target, err
		}
		target, err = controller.WithInstalledSettings(ctx, target)
		if errors.Is(err, controller.ErrSeveral) {
			err = cli.Usage(err)
		}
		return target, err
	}
}
