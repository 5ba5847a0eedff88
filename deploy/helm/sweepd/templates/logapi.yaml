{{- if (.Values.logAPI).enabled }}
{{- $api := .Values.logAPI }}
{{- $bucket := .Values.bucket | default dict }}
{{- $name := include "sweepd.logAPI.name" . }}
{{- $port := include "sweepd.logAPI.port" . }}
{{- $metadata := include "sweepd.logAPI.metadata" (list . $name .Release.Namespace) -}}
apiVersion: apps/v1
kind: Deployment
{{ $metadata }}
spec:
  replicas: {{ $api.replicas | default 2 | int }}
  strategy:
    type: RollingUpdate
    {{- if $api.hostNetwork }}
    # A further pod might find the port taken on every node.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "sweepd.logAPI.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "sweepd.logAPI.selectorLabels" . | nindent 8 }}
        {{- with $api.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- $annotations := deepCopy ($api.podAnnotations | default dict) }}
      {{- if $bucket.url }}
      {{- /* Otherwise the emptyDir would keep cluster-autoscaler from removing its node. */}}
      {{- $_ := set $annotations "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "catalogs" }}
      {{- with $bucket.ca }}{{ $_ := set $annotations "checksum/bucket-ca" (sha256sum .) }}{{ end }}
      {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      {{- if $api.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- include "sweepd.placement" $api | nindent 6 }}
      {{- if not $api.topologySpreadConstraints }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          {{- if semverCompare ">=1.27-0" .Capabilities.KubeVersion.Version }}
          matchLabelKeys: [pod-template-hash]
          {{- end }}
          labelSelector:
            matchLabels:
              {{- include "sweepd.logAPI.selectorLabels" . | nindent 14 }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: logapi
          image: {{ include "sweepd.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | default "IfNotPresent" }}
          command:
            - sweepd-logapi
            - --namespace={{ .Release.Namespace }}
            - --name={{ $name }}
            - --bind-address=:{{ $port }}
            - --shutdown-delay=10s
            - --max-streams={{ $api.maxStreams | default 400 | int }}
            {{- if $bucket.url }}
            {{- range $key, $value := include "sweepd.bucketSettings" . | fromYaml }}
            {{- range ternary $value (list $value) (kindIs "slice" $value) }}
            - {{ print "--bucket." $key "=" . | quote }}
            {{- end }}
            {{- end }}
            {{- end }}
          {{- $key := ternary (include "sweepd.bucketEnv" $bucket.logAPISecret) "" (not (empty $bucket.url)) }}
          {{- with print (include "sweepd.goMemLimit" $api.resources) $key | trim }}
          env:
            {{- . | nindent 12 }}
          {{- end }}
          {{- if $bucket.url }}
          volumeMounts:
            - {name: catalogs, mountPath: /tmp}
            {{- with include "sweepd.bucketMount" . }}
            {{- . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            - {name: https, containerPort: {{ $port }}}
          startupProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 30
            timeoutSeconds: 5
          {{- with $api.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if $bucket.url }}
      volumes:
        # For the catalogs that it is writing. They can be made again.
        - {name: catalogs, emptyDir: {}}
        {{- with include "sweepd.bucketVolume" . }}
        {{- . | nindent 8 }}
        {{- end }}
      {{- end }}
---
# While no replica is ready, no namespace can finish deleting.
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ $metadata }}
spec:
  maxUnavailable: 1
  {{- if semverCompare ">=1.27-0" .Capabilities.KubeVersion.Version }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels:
      {{- include "sweepd.logAPI.selectorLabels" . | nindent 6 }}
---
apiVersion: v1
kind: Service
{{ $metadata }}
spec:
  selector:
    {{- include "sweepd.logAPI.selectorLabels" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
---
# The log API makes its certificate and keeps it here, so the chart renders the same each time.
apiVersion: v1
kind: Secret
{{ $metadata }}
type: Opaque
---
# The log API lists the cluster's nodes here, to tell readers of those that were deleted.
apiVersion: v1
kind: ConfigMap
{{ $metadata }}
---
# The log API fills in caBundle.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
{{ include "sweepd.logAPI.metadata" (list . "v1alpha1.logs.sweepd.io" "") }}
spec:
  group: logs.sweepd.io
  version: v1alpha1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}, port: 443}
{{- end }}
