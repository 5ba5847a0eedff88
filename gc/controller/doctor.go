package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/sweepd/sweepd/gc/apicache"
	"github.com/sweepd/sweepd/internal/clip"
)

// The pod of the chart's hook, which checks the settings of an install or an upgrade.
const (
	checkSelector   = "app.kubernetes.io/component=controller-check"
	checkAnnotation = "sweepd.io/controller-config"
)

// Diagnose returns what is wrong with the settings of the installed controllers, and with those of a
// recent upgrade that the chart refused. An error means that it could not look.
func Diagnose(ctx context.Context, api *rest.Config) (faults []error, _ error) {
	client, err := apicache.NewClient(api, slog.New(slog.DiscardHandler), apicache.NewMetrics(nil))
	if err != nil {
		return nil, err
	}
	installed, settingsErr := findSettings(ctx, client.Typed.CoreV1(), metav1.NamespaceAll)
	for _, configMap := range installed {
		faults = append(faults, diagnoseSettings(ctx, client, configMap)...)
	}
	_, podsErr := apicache.Each(ctx, apicache.Pods(client.Clients), metav1.ListOptions{LabelSelector: checkSelector}, func(pod *corev1.Pod) {
		if pod.Status.Phase == corev1.PodFailed && pod.Annotations[checkAnnotation] != "" {
			faults = append(faults, refusedUpgrade(pod))
		}
	})
	return faults, errors.Join(settingsErr, podsErr)
}

func diagnoseSettings(ctx context.Context, client *apicache.Client, configMap corev1.ConfigMap) (faults []error) {
	settings, err := parseSettings(configMap)
	if err != nil {
		// Not wrapped: the user's command was not what was wrong.
		return []error{errors.New("the controller refuses its settings, and cannot start with them:\n" + err.Error())}
	}
	for _, rule := range settings.Rules {
		if _, err := client.Resolve(ctx, rule.Resource); err != nil {
			faults = append(faults, fmt.Errorf("the controller's rule %s does not work, and what it might be meant for stays: %s: %w", rule.Name, rule.Resource, err))
		}
	}
	return faults
}

func refusedUpgrade(pod *corev1.Pod) error {
	cause := pod.Status.Message
	for _, container := range pod.Status.ContainerStatuses {
		if exit := container.State.Terminated; exit != nil {
			cause = exit.Message
		}
	}
	return fmt.Errorf("the last install or upgrade failed its check of the controller's settings, and changed nothing. Its pod %s/%s says:\n%s",
		pod.Namespace, pod.Name, clip.Lines(strings.Split(strings.TrimSpace(cause), "\n")))
}
