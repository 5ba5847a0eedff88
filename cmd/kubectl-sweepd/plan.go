package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/gc/controller"
	"github.com/sweepd/sweepd/gc/plan"
	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/internal/config"
)

// The chart's ConfigMap with the controller's settings. Its name, and its label for that, can be overridden.
const (
	settingsSelector = "app.kubernetes.io/component=controller"
	settingsKey      = "controller.yaml"
)

// planFlags is for plan and why.
func (c *cluster) planFlags(command *cobra.Command) func(context.Context) (plan.Target, error) {
	flags := command.Flags()
	file := flags.String("config", "", "The controller's settings to try, in place of the installed ones")
	home := flags.String("controller-namespace", "", "Where the controller is installed (default: look in all namespaces)")
	return func(ctx context.Context) (target plan.Target, err error) {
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
		if *file == "" {
			return withInstalledSettings(ctx, target)
		}
		target.Settings, err = settingsSource(*file).Load()
		return target, err
	}
}

func settingsSource(path string) config.Source[config.Controller] {
	return config.Source[config.Controller]{Defaults: config.DefaultController, Check: controller.Check, Path: path}
}

func withInstalledSettings(ctx context.Context, target plan.Target) (plan.Target, error) {
	client, err := typedcorev1.NewForConfig(target.API)
	if err != nil {
		return target, err
	}
	found, err := client.ConfigMaps(target.ControllerNamespace).List(ctx, metav1.ListOptions{LabelSelector: settingsSelector})
	if err != nil {
		return target, fmt.Errorf("look for the controller's settings (--controller-namespace looks in one namespace): %w", err)
	}
	found.Items = slices.DeleteFunc(found.Items, func(item corev1.ConfigMap) bool {
		return !strings.Contains(item.Data[settingsKey], config.DefaultController().APIVersion)
	})
	var names []string
	for _, item := range found.Items {
		names = append(names, item.Namespace+"/"+item.Name)
	}
	switch {
	case len(names) == 0:
		return target, errors.New("found no installed controller: set controller.enabled in the chart, or give --config")
	case len(names) > 1:
		return target, cli.Usage(fmt.Errorf("found several controllers; choose one with --controller-namespace: %s", clip.List(names)))
	}
	target.ControllerNamespace = found.Items[0].Namespace
	target.Settings, err = settingsSource("configmap " + names[0]).Parse([]byte(found.Items[0].Data[settingsKey]))
	return target, err
}
