image:
  # No image is published. Build one with `make image`, push it, and name it here.
  repository: localhost/sweepd
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
nameOverride: ""
fullnameOverride: ""

agent:
  # The agent's settings, under the same names as in its file: see docs/settings.md,
  # or defaults/agent.yaml in this chart. Running agents pick up a change by themselves.
  #   containerLogMaxSize: 10Mi
  #   archive: {ttl: 24h}
  config: {}
  # Whose socket to mount: containerd, crio, k3s (RKE2 too), k0s or microk8s.
  # For a socket elsewhere, set config.containerRuntimeEndpoint.
  runtime: containerd
  # Host directories, mounted at the same paths. One of them must hold both podLogsDir and
  # archive.dir, since hard links do not cross mounts. Add the target of any symlink on the way.
  logDirs: [/var/log]
  # Lets an agent write only its own node's report and Events. It takes effect from Kubernetes 1.30.
  admissionPolicy: true
  # docs/benchmarks.md has a sizing rule. The CPU request is the agent's weight on a saturated node, where
  # too little makes rotation late, and so does a CPU limit. GOMEMLIMIT is set to 80% of the memory limit.
  resources:
    requests: {cpu: 100m, memory: 48Mi}
    limits: {memory: 128Mi}
  # The new agent starts beside the old one and takes over when that ends, so no node is left uncovered.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}
  priorityClassName: system-node-critical
  # Besides kubernetes.io/os: linux.
  nodeSelector: {}
  tolerations:
    - operator: Exists
  affinity: {}
  podAnnotations: {}
  podLabels: {}
  # Where SELinux is enforcing, {type: spc_t} lets the agent reach the socket and the logs.
  seLinuxOptions: {}
  # All are dropped. Where root does not own the logs, compressing them takes [CHOWN, DAC_OVERRIDE].
  capabilities: []
  extraEnv: []
  # For the files of tlsCertFile and tlsPrivateKeyFile, for example.
  extraVolumes: []
  extraVolumeMounts: []

controller:
  # Off by default, since it deletes objects.
  enabled: false
  replicas: 1
  # The controller's settings: see docs/controller.md, or defaults/controller.yaml in this chart.
  #   finishedJobs: {ttlAfterSucceeded: 1h}
  config: {}
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 256Mi}
  priorityClassName: ""
  # Besides kubernetes.io/os: linux.
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  podAnnotations: {}
  podLabels: {}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

# These two need the Prometheus Operator. Give them the labels that your Prometheus selects.
podMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # Used for a program whose tlsCertFile is set.
  tlsConfig: {}
  metricRelabelings: []
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}
