package config_test

import (
	"strings"
	"testing"

	"github.com/sweepd/sweepd/internal/config"
)

func TestExpirySettings(t *testing.T) {
	for content, want := range map[string]string{
		"expiry: {resources: [configmaps, deployments.apps], annotationPrefix: object-lease-controller.ullberg.io}": "",
		`cleanupJobs: {allowedImages: ["r.test/tools/*", "r.test/team/**", "**", "busybox:1.3[0-9]"]}`:              "",

		"expiry: {resources: [Deployment]}":           "expiry.resources[0]: \"Deployment\" is not a plural",
		"expiry: {resources: [pods, apps/v1/thing]}":  "expiry.resources[1]",
		`expiry: {resources: ["*"]}`:                  "expiry.resources[0]",
		`expiry: {resources: [""]}`:                   "expiry.resources[0]",
		"expiry: {resources: [pods, pods]}":           "expiry.resources[1]: pods is listed twice",
		"expiry: {annotationPrefix: sweepd.io/}":      "without a slash",
		`cleanupJobs: {defaultImage: "busybox:*"}`:    "cleanupJobs.defaultImage",
		`cleanupJobs: {allowedImages: ["r.test/[a"]}`: "cleanupJobs.allowedImages[0]",
		`cleanupJobs: {allowedImages: [""]}`:          "cleanupJobs.allowedImages[0]",
		`cleanupJobs: {allowedImages: ["**/x"]}`:      "only at the end",
	} {
		_, err := config.Source[config.Controller]{Defaults: config.DefaultController}.Parse([]byte(content))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}
