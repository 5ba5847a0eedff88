package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/internal/config"
)

// The chart's ConfigMap with the controller's settings. Its name is fixed, since RBAC can grant a search by name.
const (
	settingsName     = "sweepd-controller"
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
	found, err := findSettings(ctx, client, target.ControllerNamespace)
	if err != nil {
		return target, fmt.Errorf("look for the controller's settings, which the chart's controller.planReaders may read: %w", err)
	}
	var names []string
	for _, item := range found {
		names = append(names, item.Namespace+"/"+item.Name)
	}
	switch {
	case len(names) == 0:
		return target, errors.New("found no installed controller: set controller.enabled in the chart, or give --config")
	case len(names) > 1:
		return target, fmt.Errorf("%w; choose one with --controller-namespace: %s", ErrSeveral, clip.List(names))
	}
	target.ControllerNamespace = found[0].Namespace
	target.Settings, err = parseSettings(found[0])
	return target, err
}

func findSettings(ctx context.Context, client typedcorev1.ConfigMapsGetter, namespace string) ([]corev1.ConfigMap, error) {
	found, err := client.ConfigMaps(namespace).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + settingsName, LabelSelector: settingsSelector})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(found.Items, func(item corev1.ConfigMap) bool { return item.Data[settingsKey] == "" }), nil
}

func parseSettings(from corev1.ConfigMap) (config.Controller, error) {
	return SettingsSource("configmap " + from.Namespace + "/" + from.Name).Parse([]byte(from.Data[settingsKey]))
}
