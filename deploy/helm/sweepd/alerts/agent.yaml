# These need the labels node and job, as the chart's PodMonitor sets them. docs/monitoring.md has a runbook entry for each.
groups:
  - name: sweepd-agent
    rules:
      - alert: SweepdLoudContainer
        # The agent decides what is loud. A threshold above 0 also asks for that many bytes a second.
        expr: |
          (max by (node, namespace, pod, container) (rate(sweepd_container_log_written_bytes_total[5m]))
            and on (node, namespace, pod, container) sweepd_container_log_loud == 1) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A container floods its log.
          description: "{{ $labels.namespace }}/{{ $labels.pod }}/{{ $labels.container }} on {{ $labels.node }} wrote {{ $value | humanize1024 }}B/s over the last 5 minutes."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdloudcontainer
      - alert: SweepdLogOverLimit
        # A file grows past its limit on purpose while a reader lags.
        expr: |
          max by (node, namespace, pod, container) (sweepd_container_log_live_bytes / sweepd_container_log_limit_bytes
            unless max_over_time(sweepd_container_log_reader_lagging[5m])) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A container's live log stays over its size limit.
          description: "The log of {{ $labels.namespace }}/{{ $labels.pod }}/{{ $labels.container }} on {{ $labels.node }} is {{ $value | humanize }} times its limit."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdlogoverlimit
      - alert: SweepdRotatingLate
        # Prometheus 3 stores the bucket's bound as 1.0. Where a reader lags, files are late on purpose.
        expr: |
          (1 - sum by (node) (rate(sweepd_rotated_file_size_ratio_bucket{le=~"1(\\.0)?"}[15m]))
            / sum by (node) (rate(sweepd_rotated_file_size_ratio_count[15m]))
            unless on (node) max_over_time(sweepd_container_log_reader_lagging[15m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Files pass their limit before they are rotated.
          description: "{{ $value | humanizePercentage }} of the files rotated on {{ $labels.node }} were over their limit."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdrotatinglate
      - alert: SweepdReadersMissLogs
        expr: sum by (node, reader, reason) (increase(sweepd_reader_missed_bytes_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A log reader has missed lines.
          description: "{{ $labels.reader }} on {{ $labels.node }} missed {{ $value | humanize1024 }}B of logs in 15 minutes: {{ $labels.reason }}."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdreadersmisslogs
      - alert: SweepdRotationFailing
        expr: sum by (node, operation) (rate(sweepd_errors_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Work on the log files keeps failing.
          description: "The {{ $labels.operation }} step keeps failing on {{ $labels.node }}."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdrotationfailing
      - alert: SweepdRuntimeUnreachable
        expr: max by (node) (sweepd_runtime_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent cannot reach the container runtime.
          description: "sweepd rotates nothing on {{ $labels.node }}."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdruntimeunreachable
      - alert: SweepdLogsDropped
        # Every reason but a container's own limits and the archive's TTL, which are the settings at work.
        expr: sum by (node, reason) (increase(sweepd_dropped_bytes_total{reason!~"max_files|max_age|max_total_size|archive_ttl"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Logs were dropped early for want of disk space.
          description: "{{ $labels.node }} dropped logs for {{ $labels.reason }}."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdlogsdropped
      - alert: SweepdDiskBudgetMissed
        expr: min by (node) (sweepd_node_budget_met and on (instance) sweepd_agent_active == 1) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Dropping logs cannot meet the node's disk budget.
          description: "{{ $labels.node }} stays over nodeLogMaxSize or under nodeLogMinFree."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepddiskbudgetmissed
      - alert: SweepdConfigRejected
        # One alert for the fleet, since all nodes read the same file.
        expr: count by (job) (sweepd_config_last_reload_successful == 0) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A new configuration was rejected.
          description: "{{ $value }} pods of {{ $labels.job }} run on their old settings, and may not start with the new ones."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdconfigrejected
      - alert: SweepdAgentDown
        expr: max by (node) (up{job="sweepd-agent"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The agent does not answer.
          description: "Prometheus cannot scrape sweepd on {{ $labels.node }}."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdagentdown
      - alert: SweepdNodeWithoutAgent
        # A node with no pod has no target to be down. The nodes come from kube-state-metrics.
        expr: |
          max by (node) (kube_node_status_condition{condition="Ready", status="true"} == 1)
            unless on (node) kube_node_info{os_image=~"Windows.*"}
            unless on (node) sweepd_agent_active == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: No agent works on a node that is Ready.
          description: "Only the kubelet rotates the logs of {{ $labels.node }}, and nothing holds its disk budget."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdnodewithoutagent
      - alert: SweepdNoAgents
        expr: absent(sweepd_agent_active == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No agent works on any node.
          description: The DaemonSet has no working pods, or Prometheus scrapes none.
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdnoagents
      - alert: SweepdScraperNotAuthorized
        # One alert for the fleet, since the cause is rarely on one node.
        expr: count(sweepd_scraper_authorized == 0) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Prometheus does not get the series that name a namespace or pod.
          description: "{{ $value }} targets withhold them, so the alerts about containers and readers cannot fire."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdscrapernotauthorized
      - alert: SweepdKubeletRotatesFirst
        # One burst or one restart of the agent stays below the threshold.
        expr: sum by (node) (increase(sweepd_foreign_rotations_total[15m])) > 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The kubelet keeps rotating logs before sweepd does.
          description: "On {{ $labels.node }} the kubelet's limits decide how much history is kept."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdkubeletrotatesfirst
      - alert: SweepdKubeletLimitsUnknown
        # One alert for the fleet, since the cause is rarely on one node.
        expr: count(count by (node) (sweepd_effective_limit{source=~"default|unknown"})) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Agents cannot learn their kubelets' log limits.
          description: "{{ $value }} nodes lack a log limit, so rotation is left to the kubelet or files pile up."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdkubeletlimitsunknown
      - alert: SweepdCollectionFailing
        expr: |
          sum by (node) (increase(sweepd_gc_passes_total{result="failed"}[15m])) > 0
            and sum by (node) (increase(sweepd_gc_passes_total{result="ok"}[15m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Leftovers of dead pods cannot be collected.
          description: "Every pass fails on {{ $labels.node }}."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdcollectionfailing
      - alert: SweepdAgentAPIProblem
        # One alert for the fleet, since the cause is rarely on one node.
        expr: count by (resource, reason) (sweepd_agent_api_problem{reason!="unavailable"} == 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Agents lack a permission, their Node or the NodeReport CRD.
          description: "{{ $labels.resource }}: {{ $labels.reason }} for {{ $value }} agents."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdagentapiproblem
      - alert: SweepdBucketLagging
        # One alert for the fleet, since the cause is rarely on one node.
        expr: count(max by (node) (sweepd_bucket_lag_seconds) > 600)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Logs do not reach the bucket.
          description: "{{ $value }} nodes have lines that would be lost with them."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdbucketlagging
      - alert: SweepdBucketMissesLogs
        # An agent counts what its predecessor lost before it is first scraped, so a new series counts whole.
        expr: |
          sum by (node, reason) (
            (sweepd_bucket_missed_bytes_total unless sweepd_bucket_missed_bytes_total offset 15m)
            or increase(sweepd_bucket_missed_bytes_total[15m])) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Logs were gone before they could be uploaded.
          description: "The bucket lacks lines from {{ $labels.node }}: {{ $labels.reason }}."
          runbook_url: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md#sweepdbucketmisseslogs
