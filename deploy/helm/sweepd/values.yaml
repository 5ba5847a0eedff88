image:
  # No image is published. Build one with `make image`, push it, and name it here.
  repository: localhost/sweepd
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
nameOverride: ""
fullnameOverride: ""

# These two are true, false, or auto to go by the cluster's API groups.
# A SecurityContextConstraints and the SELinux type spc_t for the agent.
openShift: auto
# A ResourceQuota that admits the system priority classes in this namespace, as GKE needs.
priorityClassQuota: auto

agent:
  # The agent's settings, under the same names as in its file: see docs/settings.md,
  # or defaults/agent.yaml in this chart. A limit that is not set is each node's kubelet's.
  #   containerLogMaxSize: 10Mi
  #   archive: {ttl: 24h}
  #   nodeOverrides: [{nodeSelector: {pool: ci}, config: {containerLogMaxSize: 50Mi}}]
  config: {}
  # How a change of config reaches the nodes. rollout: with new pods, by updateStrategy, so a bad
  # one stops at the first nodes. live: all running agents reload it, within a minute or two.
  settingsUpdate: rollout
  # Whose socket to use. auto finds each node's among containerd, crio, k3s (RKE2 too) and k0s.
  # Name one of those, or microk8s, to mount only its directory. For a socket elsewhere,
  # set config.containerRuntimeEndpoint.
  runtime: auto
  # Of the socket's directory. None is for hosts whose /run is a private mount.
  mountPropagation: HostToContainer
  # false gives the agent no role and no token. It then sees neither a change of a pod's annotations nor the
  # kubelet's limits. gc.interval and report.interval must be 0s, and nodeOverrides and the log API off.
  apiAccess: true
  # How the agent may ask its kubelet for its limits: see docs/security.md. token: with the token of an
  # account that can do nothing else. verified: as itself, if the cluster's CA signed the kubelet's certificate. none.
  kubeletAccess: token
  # The kubelet's --config and --config-dir on the nodes, such as /var/lib/kubelet/config.yaml, to read in place
  # of asking it. That works before Kubernetes 1.33 too. Every node must have them.
  kubeletConfigFile: ""
  kubeletConfigDir: ""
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
  # For IRSA: {eks.amazonaws.com/role-arn: ARN}.
  serviceAccountAnnotations: {}
  # Where SELinux is enforcing, {type: spc_t} lets the agent reach the socket and the logs. That is the default on OpenShift.
  seLinuxOptions: {}
  # Lets the agent see how far each log collector has read, and hand it what it missed. It adds hostPID, the capabilities
  # SYS_PTRACE and DAC_READ_SEARCH, and an unconfined AppArmor profile: see docs/security.md.
  # With false, a log that somebody reads is rotated at the kubelet's pace.
  trackReaders: true
  # In place of that, such as {type: Localhost, localhostProfile: sweepd}.
  appArmorProfile: {}
  # To add. Where root does not own the logs, compressing them takes [CHOWN, DAC_OVERRIDE].
  capabilities: []
  extraEnv: []
  # For the files of tlsCertFile and tlsPrivateKeyFile, for example.
  extraVolumes: []
  extraVolumeMounts: []

controller:
  # It deletes none of your objects until config turns a feature on.
  enabled: false
  replicas: 1
  # The controller's settings: see docs/controller.md, or defaults/controller.yaml in this chart.
  #   finishedJobs: {ttlAfterSucceeded: 1h}
  config: {}
  # The groups that may read those settings, and so run `kubectl sweepd plan` and `why` on their own namespaces.
  planReaders: ["system:authenticated"]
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

logAPI:
  # Serves `kubectl sweepd`: see docs/plugin.md. For the logs of deleted pods, also set agent.config.archive.ttl.
  enabled: false
  # While none is ready, namespaces cannot finish deleting, as with any aggregated API.
  replicas: 2
  # Where the API server reaches it. Empty: 9765, or on GKE 10250, which a private cluster's firewall admits.
  port: null
  # For a control plane that cannot reach pods, as on EKS with some CNIs. Each replica then needs a node of its own.
  hostNetwork: false
  # How many containers' logs a replica passes on at once, and how many an agent reads at once.
  # One user can take three quarters of those that other users leave.
  maxStreams: 400
  maxStreamsPerNode: 32
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 256Mi}
  priorityClassName: ""
  # Besides kubernetes.io/os: linux.
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Empty: on different nodes where possible.
  topologySpreadConstraints: []
  podAnnotations: {}
  podLabels: {}
  # For IRSA: {eks.amazonaws.com/role-arn: ARN}.
  serviceAccountAnnotations: {}

# Keeps logs in an S3 bucket, so that they outlive their node: see docs/bucket.md.
bucket:
  # s3://NAME/PREFIX. Empty is off.
  url: ""
  # For a store other than AWS's, such as https://s3.example.com.
  endpoint: ""
  # Empty: AWS_REGION, or else us-east-1.
  region: ""
  # The endpoint's CA in PEM form, if that is not a public one.
  ca: ""
  # AES256 or aws:kms. Empty: the bucket's default.
  encryption: ""
  kmsKeyID: ""
  # The cluster's name in the keys. Empty: the UID of the namespace kube-system.
  cluster: ""
  # The most that a node's sudden death can lose.
  flushInterval: 30s
  # 0s: sweepd deletes nothing but what an age limit or the end of a hold demands.
  ttl: 0s
  # Names or globs whose lines never leave the node.
  excludeNamespaces: []
  # Secrets with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Empty: the pod's own identity, as with IRSA or EKS Pod Identity.
  agentSecret: ""
  logAPISecret: ""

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
  # Where your people can read docs/monitoring.md. Each alert's runbook_url is this and its anchor.
  runbookURL: https://github.com/sweepd/sweepd/blob/HEAD/docs/monitoring.md
  # By an alert's name: enabled, for, threshold, expr, labels and annotations.
  #   SweepdLogsDropped: {enabled: false}
  #   SweepdRotatingLate: {threshold: 0.25, for: 1h, labels: {severity: critical}}
  alerts: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}
