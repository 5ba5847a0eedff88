package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/internal/config"
)

// The chart's ConfigMap with the controller's settings. Its name, and its label for that, can be overridden.
const (
	settingsSelector = "app.kubernetes.io/component=controller"
	settingsKey      = "controller.yaml"
)

// ErrSeveral means that the cluster has more than one controller.
var ErrSeveral = errors.New("found several controllers")

// SettingsSource reads the settings in a file, with every check.
func SettingsSource(path string) config.Source[config.Controller] {
	return config.Source[config.Controller]{Defaults: config.DefaultController, Check: Check, Path: path}
}

// WithInstalledSettings returns the target with the settings and the namespace of the controller that the chart installed.
func WithInstalledSettings(ctx context.Context, target Target) (Target, error) {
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
		return target, fmt.Errorf("%w; choose one with --controller-namespace: %s", ErrSeveral, clip.List(names))
	}
	target.ControllerNamespace = found.Items[0].Namespace
	target.Settings, err = SettingsSource("configmap " + names[0]).Parse([]byte(found.Items[0].Data[settingsKey]))
	return target, err
}
