//go:build e2e

package install

import (
	"testing"

	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/test/chart"
)

// checkSameVerdicts has the program and Helm judge each of the settings.
func checkSameVerdicts[S config.Settings](t *testing.T, values string, defaults func() S, verdicts map[bool][]string) {
	for want, all := range verdicts {
		for _, settings := range all {
			_, programErr := config.Source[S]{Defaults: defaults}.Parse([]byte(settings))
			_, helmErr := chart.Render(t, values+"\n  config: "+settings)
			if (programErr == nil) != want || (helmErr == nil) != want {
				t.Errorf("%s: want accepted %t\nthe program: %v\nHelm: %v", settings, want, programErr, helmErr)
			}
		}
	}
}

func TestHelmRefusesWhatTheAgentRefuses(t *testing.T) {
	override := func(settings string) string {
		return "nodeOverrides: [{nodeSelector: {pool: ci}, config: {" + settings + "}}]}"
	}
	checkSameVerdicts(t, "agent:", config.DefaultAgent, map[bool][]string{
		true: {
			"{containerLogMaxFiles: 2, containerLogMaxSize: 1Ki, containerLogMaxWorkers: 1024, containerLogMonitorInterval: 5ms}",
			"{containerLogMaxFiles: '2', containerLogMaxSize: 1024, containerLogMaxAge: 1000ms, containerLogCompressionLevel: 9}",
			"{containerLogMaxFiles: 2000000, containerLogMaxSize: 20000000, containerLogMaxSizeCeiling: 20M, nodeLogMaxSize: 1e9}",
			"{nodeLogMinFree: 99.9%, containerLogMaxAge: 1w 2D, containerLogMaxSizeCeiling: 1Mi, archive: {maxSize: 0, ttl: .5h}}",
			"{kind: AgentConfiguration, logging: {format: json}, metricsBindAddress: ':65535', archive: {dir: /var/log/pods-kept}}",
			"{containerLogMaxSize: 20Mi, containerLogMaxSizeCeiling: 30Mi, " + override("containerLogMaxSize: null, containerLogMaxSizeCeiling: 1Mi"),
			"{bucket: {url: 's3://logs/a/b/', endpoint: 'http://10.0.0.1:9000', encryption: 'aws:kms', kmsKeyID: k, excludeNamespaces: [a-*]}}",
			"{containerLogMaxTotalSize: 1Mi, containerLogReaderWait: 0s, observeOnly: true}",
			"{nodeOverrides: [{nodeSelector: {example.com/spot: true, zone: 1, role: ''}}]}",
		},
		false: {
			"{containerLogMaxFiles: 1}", "{containerLogMaxFiles: 0}", "{containerLogMaxFiles: '1'}", "{containerLogMaxFiles: 3000000000}",
			"{containerLogMaxSize: 0}", "{containerLogMaxSize: 1k}", "{containerLogMaxSize: 7Ei}", "{nodeLogMaxSize: '1e2'}",
			"{containerLogMaxTotalSize: 1M}", "{containerLogReaderWait: -1s}", "{observeOnly: perhaps}",
			"{observeOnly: }", "{observeOnly: ''}", "{gc: {dryRun: null}}", "{" + override("observeOnly: null"),
			"{nodeLogMaxSize: -5000}", "{nodeLogMinFree: 150%}", "{nodeLogMinFree: 100%}",
			"{containerLogMaxWorkers: 1025}", "{containerLogCompressionLevel: -1}", "{containerLogCompressionLevel: 10}",
			"{containerLogMonitorInterval: 4ms}", "{containerLogMonitorInterval: 0}", "{containerLogMaxAge: 0.9s}", "{archive: {ttl: 99999w}}",
			"{containerLogMaxSize: 20Mi, containerLogMaxSizeCeiling: 20M}", "{containerLogMaxFiles: 9, containerLogMaxFilesCeiling: 8}",
			"{podLogsDir: pods}", "{archive: {dir: kept}}", "{archive: {dir: /var/log/pods/kept}}", "{containerRuntimeEndpoint: run/a.sock}",
			"{tlsCertFile: /a}", "{metricsBindAddress: ':65536'}", "{logging: {format: xml}}", "{logging: {verbosity: -1}}",
			"{bucket: {url: logs}}", "{bucket: {url: 's3://logs/../a'}}", "{bucket: {endpoint: s3.example.com}}", "{bucket: {flushInterval: 0s}}",
			"{bucket: {kmsKeyID: k}}", "{bucket: {cluster: a/b}}", "{bucket: {excludeNamespaces: ['[']}}",
			"{kind: ControllerConfiguration}", "{apiVersion: v1}",
			"{" + override("containerLogMaxFiles: 1"), "{" + override("logging: {verbosity: 1}"),
			"{containerLogMaxFilesCeiling: 8, " + override("containerLogMaxFiles: 9"),
			"{nodeOverrides: [{config: {}}]}", "{nodeOverrides: [{nodeSelector: {a b: c}}]}", "{nodeOverrides: [{nodeSelector: {a: 'c*'}}]}",
		},
	})
}

func TestHelmRefusesWhatTheControllerRefuses(t *testing.T) {
	checkSameVerdicts(t, "controller:\n  enabled: true", config.DefaultController, map[bool][]string{
		true: {
			"{excludeNamespaces: [a, 'team-*', 'x[0-9]?'], nodeObjects: {interval: 1s, maxStalePercent: 100}, maxDeletesPerSecond: 0}",
			"{cleanupJobs: {allowedImages: ['**', 'example.com/**', 'example.com/*/tool:*'], defaultImage: 'a/b:1'}}",
			"{nodeObjects: {resources: [{resource: leases.x, namespace: a, nodeNameLabel: a.b/c}, {resource: leases.x, namespace: b}]}}",
		},
		false: {
			"{nodeObjects: {interval: 0.5s}}", "{nodeObjects: {maxStalePercent: 101}}", "{retries: {maxAttempts: -1}}",
			"{dryRun: }", "{dryRun: ''}", "{excludeNamespaces: }", "{nodeObjects: {resources: [{resource: a.b, namespace: ''}]}}",
			"{excludeNamespaces: [Team]}", "{excludeNamespaces: ['a[']}", "{leaderElection: {resourceNamespace: a.b}}",
			"{nodeObjects: {resources: [{resource: nodes}]}}", "{nodeObjects: {resources: [{resource: a, nodeNameLabel: a b}]}}",
			"{nodeObjects: {resources: [{resource: a, namespace: b}, {resource: a}]}}",
			"{expiry: {resources: [pods, pods]}}", "{expiry: {annotationPrefix: example.com/}}",
			"{cleanupJobs: {defaultImage: 'a*'}}", "{cleanupJobs: {allowedImages: ['a/**/b']}}", "{tlsPrivateKeyFile: /a}",
		},
	})
}

func TestHelmRefusesTheRulesThatTheControllerRefuses(t *testing.T) {
	rule := func(fields string) string { return "{rules: [{name: a, " + fields + "}]}" }
	pods := func(fields string) string { return rule("resource: pods, " + fields) }
	checkSameVerdicts(t, "controller:\n  enabled: true", config.DefaultController, map[bool][]string{
		true: {
			pods("all: true, ttl: 1h"), pods("namespaces: ['ci-*', '?'], keep: true, ttl: 0s"), pods("state: evicted, ttl: 1h"),
			pods("groupBy: app, keepLast: 1"), pods("selector: 'a=b', ttl: 1h"), pods("when: 'true == true', ttl: 1h"),
			pods("namespaceSelector: {matchLabels: {a: b}}, ttl: 1h, keepLast: 2"),
			rule("resource: persistentvolumeclaims, state: unused, ttl: 1w"), rule("resource: namespaces, state: idle, ttl: 1w"),
			rule("resource: jobs.batch, state: failed, keepLast: 3"),
		},
		false: {
			"{rules: [{resource: pods, all: true, ttl: 1h}]}",
			"{rules: [{name: a, resource: pods, all: true, ttl: 1h}, {name: a, resource: pods, all: true, ttl: 2h}]}",
			pods("ttl: 1h"), pods("ttl: 1h, namespaces: [a, '*']"), pods("ttl: 1h, namespaces: ['?*']"),
			pods("ttl: 1h, selector: {matchLabels: {}}, when: ''"), pods("all: true"), pods("all: true, keep: true, ttl: 1h"),
			pods("all: true, keepLast: -1"), pods("all: true, ttl: 1h, groupBy: app"),
			rule("resource: jobs.batch, state: evicted, ttl: 1h"), rule("resource: namespaces, state: idle, keepLast: 1"),
			rule("resource: deployments, all: true, ttl: 1h"),
			pods("ttl: 1h, state: failed, namespaces: []"), pods("ttl: 1h, all: true, state: null"),
			pods("ttl: 1h, state: failed, selector: {}"), pods("ttl: 1h, state: failed, keepLast: ''"),
		},
	})
}
