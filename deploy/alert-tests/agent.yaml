# In each case node a has the fault and node b does not. The first time is one at which the alert must not fire yet.
rule_files: [../helm/sweepd/alerts/agent.yaml]
evaluation_interval: 1m
tests:
  - name: SweepdLoudContainer
    interval: 1m
    input_series:
      - series: sweepd_container_log_written_bytes_total{node="a", namespace="shop", pod="web", container="app"}
        values: 0+157286400x15
      - series: sweepd_container_log_loud{node="a", namespace="shop", pod="web", container="app"}
        values: _x5 1x5 stale
      # This one writes as fast, but is below its own node's containerLogLoudRate.
      - series: sweepd_container_log_written_bytes_total{node="b", namespace="shop", pod="proxy", container="app"}
        values: 0+157286400x15
      - series: sweepd_container_log_written_bytes_total{node="b", namespace="shop", pod="burst", container="app"}
        values: 0x5 157286400x9
      - series: sweepd_container_log_loud{node="b", namespace="shop", pod="burst", container="app"}
        values: _x6 1 stale
    alert_rule_test:
      - {alertname: SweepdLoudContainer, eval_time: 6m}
      - alertname: SweepdLoudContainer
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, namespace: shop, pod: web, container: app}
            exp_annotations:
              summary: A container floods its log.
              description: "shop/web/app on a wrote 2.5MiB/s over the last 5 minutes."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdloudcontainer
      - {alertname: SweepdLoudContainer, eval_time: 11m}
  - name: SweepdLogOverLimit
    interval: 1m
    input_series:
      - series: sweepd_container_log_live_bytes{node="a", namespace="shop", pod="web", container="app"}
        values: 30x10
      - series: sweepd_container_log_limit_bytes{node="a", namespace="shop", pod="web", container="app"}
        values: 10x10
      - series: sweepd_container_log_live_bytes{node="b", namespace="shop", pod="web", container="app"}
        values: 9 11 9 9 9 10x5
      - series: sweepd_container_log_limit_bytes{node="b", namespace="shop", pod="web", container="app"}
        values: 10x10
      - series: sweepd_container_log_live_bytes{node="a", namespace="shop", pod="held", container="app"}
        values: 30x10
      - series: sweepd_container_log_limit_bytes{node="a", namespace="shop", pod="held", container="app"}
        values: 10x10
      - series: sweepd_container_log_reader_lagging{node="a", namespace="shop", pod="held", container="app"}
        values: 1 stale _ 1 stale _ 1 stale _ 1 stale
    alert_rule_test:
      - {alertname: SweepdLogOverLimit, eval_time: 4m}
      - alertname: SweepdLogOverLimit
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, namespace: shop, pod: web, container: app}
            exp_annotations:
              summary: A container's live log stays over its size limit.
              description: "The log of shop/web/app on a is 3 times its limit."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdlogoverlimit
  - name: SweepdRotatingLate
    interval: 1m
    input_series:
      - series: sweepd_rotated_file_size_ratio_bucket{node="a", le="1"}
        values: 0+5x30
      - series: sweepd_rotated_file_size_ratio_bucket{node="a", le="1.1"}
        values: 0+10x30
      - series: sweepd_rotated_file_size_ratio_count{node="a"}
        values: 0+10x30
      - series: sweepd_rotated_file_size_ratio_bucket{node="b", le="1.0"}
        values: 0+99x30
      - series: sweepd_rotated_file_size_ratio_count{node="b"}
        values: 0+100x30
      - series: sweepd_rotated_file_size_ratio_bucket{node="held", le="1"}
        values: 0x30
      - series: sweepd_rotated_file_size_ratio_count{node="held"}
        values: 0+10x30
      - series: sweepd_container_log_reader_lagging{node="held", pod="web"}
        values: 1x30
    alert_rule_test:
      - {alertname: SweepdRotatingLate, eval_time: 10m}
      - alertname: SweepdRotatingLate
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: Files pass their limit before they are rotated.
              description: "50% of the files rotated on a were over their limit."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdrotatinglate
  - name: SweepdReadersMissLogs
    interval: 1m
    input_series:
      - series: sweepd_reader_missed_bytes_total{node="a", reader="logging/fluent-bit", reason="dropped"}
        values: 0x9 2097152x30
      - series: sweepd_reader_missed_bytes_total{node="a", reader="logging/fluent-bit", reason="log_removed"}
        values: 0x40
      - series: sweepd_reader_missed_bytes_total{node="b", reader="logging/fluent-bit", reason="dropped"}
        values: 4096x40
    alert_rule_test:
      - {alertname: SweepdReadersMissLogs, eval_time: 9m}
      - alertname: SweepdReadersMissLogs
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, reader: logging/fluent-bit, reason: dropped}
            exp_annotations:
              summary: A log reader has missed lines.
              description: "logging/fluent-bit on a missed 2MiB of logs in 15 minutes: dropped."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdreadersmisslogs
      - {alertname: SweepdReadersMissLogs, eval_time: 30m}
  - name: SweepdRotationFailing
    interval: 1m
    input_series:
      - series: sweepd_errors_total{node="a", operation="rotate"}
        values: 0+1x15
      - series: sweepd_errors_total{node="b", operation="rotate"}
        values: 0 1x14
    alert_rule_test:
      - {alertname: SweepdRotationFailing, eval_time: 9m}
      - alertname: SweepdRotationFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, operation: rotate}
            exp_annotations:
              summary: Work on the log files keeps failing.
              description: "The rotate step keeps failing on a."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdrotationfailing
  - name: SweepdRuntimeUnreachable
    interval: 1m
    input_series:
      - series: sweepd_runtime_up{node="a"}
        values: 0x10
      - series: sweepd_runtime_up{node="b", instance="working"}
        values: 1x10
      - series: sweepd_runtime_up{node="b", instance="waiting"}
        values: 0x10
    alert_rule_test:
      - {alertname: SweepdRuntimeUnreachable, eval_time: 4m}
      - alertname: SweepdRuntimeUnreachable
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: The agent cannot reach the container runtime.
              description: "sweepd rotates nothing on a."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdruntimeunreachable
  - name: SweepdLogsDropped
    interval: 1m
    input_series:
      - series: sweepd_dropped_bytes_total{node="a", reason="node_min_free"}
        values: 0x5 1000x5
      - series: sweepd_dropped_bytes_total{node="c", reason="namespace_max_size"}
        values: 0x5 1000x5
      - series: sweepd_dropped_bytes_total{node="b", reason="max_files"}
        values: 0+1000x10
    alert_rule_test:
      - {alertname: SweepdLogsDropped, eval_time: 5m}
      - alertname: SweepdLogsDropped
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, reason: node_min_free}
            exp_annotations:
              summary: Logs were dropped early for want of disk space.
              description: "a dropped logs for node_min_free."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdlogsdropped
          - exp_labels: {severity: warning, node: c, reason: namespace_max_size}
            exp_annotations:
              summary: Logs were dropped early for want of disk space.
              description: "c dropped logs for namespace_max_size."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdlogsdropped
  - name: SweepdDiskBudgetMissed
    interval: 1m
    input_series:
      - series: sweepd_node_budget_met{node="a", instance="a"}
        values: 0x15
      - series: sweepd_agent_active{node="a", instance="a"}
        values: 1x15
      - series: sweepd_node_budget_met{node="b", instance="waiting"}
        values: 0x15
      - series: sweepd_agent_active{node="b", instance="waiting"}
        values: 0x15
    alert_rule_test:
      - {alertname: SweepdDiskBudgetMissed, eval_time: 9m}
      - alertname: SweepdDiskBudgetMissed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, node: a}
            exp_annotations:
              summary: Dropping logs cannot meet the node's disk budget.
              description: "a stays over nodeLogMaxSize or under nodeLogMinFree."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepddiskbudgetmissed
  - name: SweepdConfigRejected
    interval: 1m
    input_series:
      - series: sweepd_config_last_reload_successful{node="a", job="sweepd-agent"}
        values: 0x10
      - series: sweepd_config_last_reload_successful{node="b", job="sweepd-agent"}
        values: 0 0 1x8
      - series: sweepd_config_last_reload_successful{node="c", job="sweepd-agent"}
        values: 0x10
    alert_rule_test:
      - {alertname: SweepdConfigRejected, eval_time: 4m}
      - alertname: SweepdConfigRejected
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: sweepd-agent}
            exp_annotations:
              summary: A new configuration was rejected.
              description: "2 pods of sweepd-agent run on their old settings, and may not start with the new ones."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdconfigrejected
  - name: SweepdAgentDown
    interval: 1m
    input_series:
      - series: up{node="a", job="sweepd-agent"}
        values: 0x15
      - series: up{node="b", job="sweepd-agent"}
        values: 1x15
      - series: up{node="c", job="kubelet"}
        values: 0x15
    alert_rule_test:
      - {alertname: SweepdAgentDown, eval_time: 9m}
      - alertname: SweepdAgentDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: The agent does not answer.
              description: "Prometheus cannot scrape sweepd on a."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdagentdown
  - name: SweepdNodeWithoutAgent
    interval: 1m
    input_series:
      - series: kube_node_status_condition{node="a", condition="Ready", status="true"}
        values: 1x20
      - series: kube_node_status_condition{node="b", condition="Ready", status="true"}
        values: 1x20
      - series: kube_node_status_condition{node="down", condition="Ready", status="true"}
        values: 0x20
      - series: kube_node_status_condition{node="windows", condition="Ready", status="true"}
        values: 1x20
      - series: kube_node_info{node="windows", os_image="Windows Server 2022 Datacenter"}
        values: 1x20
      - series: sweepd_agent_active{node="a"}
        values: 1 1 stale
      - series: sweepd_agent_active{node="b", instance="old"}
        values: 1x20
      - series: sweepd_agent_active{node="b", instance="new"}
        values: 0x20
    alert_rule_test:
      - {alertname: SweepdNodeWithoutAgent, eval_time: 15m}
      - alertname: SweepdNodeWithoutAgent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, node: a}
            exp_annotations:
              summary: No agent works on a node that is Ready.
              description: "Only the kubelet rotates the logs of a, and nothing holds its disk budget."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdnodewithoutagent
  - name: SweepdNoAgents
    interval: 1m
    input_series:
      - series: sweepd_agent_active{node="a"}
        values: 1 stale
      - series: sweepd_agent_active{node="b"}
        values: 1x9 0x15
    alert_rule_test:
      - {alertname: SweepdNoAgents, eval_time: 15m}
      - alertname: SweepdNoAgents
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No agent works on any node.
              description: The DaemonSet has no working pods, or Prometheus scrapes none.
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdnoagents
  - name: SweepdKubeletRotatesFirst
    interval: 1m
    input_series:
      - series: sweepd_foreign_rotations_total{node="a"}
        values: 0+1x30
      - series: sweepd_foreign_rotations_total{node="b"}
        values: 0x9 2x20
    alert_rule_test:
      - {alertname: SweepdKubeletRotatesFirst, eval_time: 15m}
      - alertname: SweepdKubeletRotatesFirst
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: The kubelet keeps rotating logs before sweepd does.
              description: "On a the kubelet's limits decide how much history is kept."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdkubeletrotatesfirst
  - name: SweepdKubeletLimitsUnknown
    interval: 1m
    input_series:
      - series: sweepd_effective_limit{node="a", setting="containerLogMaxSize", source="default"}
        values: 10485760x20
      - series: sweepd_effective_limit{node="a", setting="containerLogMaxFiles", source="default"}
        values: 5x20
      - series: sweepd_effective_limit{node="b", setting="containerLogMaxFiles", source="unknown"}
        values: 0x20
      - series: sweepd_effective_limit{node="c", setting="containerLogMaxFiles", source="kubelet"}
        values: 5x20
    alert_rule_test:
      - {alertname: SweepdKubeletLimitsUnknown, eval_time: 14m}
      - alertname: SweepdKubeletLimitsUnknown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Agents cannot learn their kubelets' log limits.
              description: "2 nodes lack a log limit, so rotation is left to the kubelet or files pile up."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdkubeletlimitsunknown
  - name: SweepdScraperNotAuthorized
    interval: 1m
    input_series:
      - series: sweepd_scraper_authorized{job="sweepd-agent", node="a"}
        values: 0x20
      - series: sweepd_scraper_authorized{job="sweepd-agent", node="b"}
        values: 1x20
    alert_rule_test:
      - {alertname: SweepdScraperNotAuthorized, eval_time: 14m}
      - alertname: SweepdScraperNotAuthorized
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Prometheus does not get the series that name a namespace or pod.
              description: "1 targets withhold them, so the alerts about containers and readers cannot fire."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdscrapernotauthorized
  - name: SweepdCollectionFailing
    interval: 1m
    input_series:
      - series: sweepd_gc_passes_total{node="a", result="failed"}
        values: 0+1x20
      - series: sweepd_gc_passes_total{node="a", result="ok"}
        values: 7x20
      - series: sweepd_gc_passes_total{node="b", result="failed"}
        values: 0+1x20
      - series: sweepd_gc_passes_total{node="b", result="ok"}
        values: 0+1x20
    alert_rule_test:
      - {alertname: SweepdCollectionFailing, eval_time: 14m}
      - alertname: SweepdCollectionFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: Leftovers of dead pods cannot be collected.
              description: "Every pass fails on a."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdcollectionfailing
  - name: SweepdAgentAPIProblem
    interval: 1m
    input_series:
      - series: sweepd_agent_api_problem{node="a", resource="nodereports", reason="missing"}
        values: 1x20
      - series: sweepd_agent_api_problem{node="c", resource="nodereports", reason="missing"}
        values: 1x20
      - series: sweepd_agent_api_problem{node="b", resource="pods", reason="unavailable"}
        values: 1x20
    alert_rule_test:
      - {alertname: SweepdAgentAPIProblem, eval_time: 14m}
      - alertname: SweepdAgentAPIProblem
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, resource: nodereports, reason: missing}
            exp_annotations:
              summary: Agents lack a permission, their Node or the NodeReport CRD.
              description: "nodereports: missing for 2 agents."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdagentapiproblem
  - name: SweepdBucketLagging
    interval: 1m
    input_series:
      - series: sweepd_bucket_lag_seconds{node="a"}
        values: 0+60x20
      - series: sweepd_bucket_lag_seconds{node="b"}
        values: 25x20
    alert_rule_test:
      - {alertname: SweepdBucketLagging, eval_time: 14m}
      - alertname: SweepdBucketLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Logs do not reach the bucket.
              description: "1 nodes have lines that would be lost with them."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdbucketlagging
  - name: SweepdBucketMissesLogs
    interval: 1m
    input_series:
      - series: sweepd_bucket_missed_bytes_total{node="a", reason="dropped"}
        values: 0x5 4096x30
      - series: sweepd_bucket_missed_bytes_total{node="b", reason="dropped"}
        values: 0x35
    alert_rule_test:
      - {alertname: SweepdBucketMissesLogs, eval_time: 5m}
      - alertname: SweepdBucketMissesLogs
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, reason: dropped}
            exp_annotations:
              summary: Logs were gone before they could be uploaded.
              description: "The bucket lacks lines from a: dropped."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdbucketmisseslogs
      - {alertname: SweepdBucketMissesLogs, eval_time: 30m}
  - name: SweepdBucketMissesLogs, counted before the first scrape
    interval: 1m
    input_series:
      - series: sweepd_bucket_missed_bytes_total{node="a", reason="log_removed"}
        values: _x5 4096x30
    alert_rule_test:
      - alertname: SweepdBucketMissesLogs
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, reason: log_removed}
            exp_annotations:
              summary: Logs were gone before they could be uploaded.
              description: "The bucket lacks lines from a: log_removed."
              runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdbucketmisseslogs
      - {alertname: SweepdBucketMissesLogs, eval_time: 30m}
