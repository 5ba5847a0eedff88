{{- $agent := .Values.agent }}
{{- $settings := include "sweepd.agent.settings" . | fromYaml }}
{{- $socketDir := trimPrefix "unix://" $settings.containerRuntimeEndpoint | dir }}
{{- if not (isAbs $socketDir) }}
{{- fail (printf "agent.config.containerRuntimeEndpoint: %q is not a Unix socket" $settings.containerRuntimeEndpoint) }}
{{- end }}
{{- $logDirs := $agent.logDirs | default (list "/var/log") }}
{{- $logsMount := "" }}
{{- $archiveMount := "" }}
{{- range sortAlpha $logDirs }}
{{- $prefix := print (trimSuffix "/" (clean .)) "/" }}
{{- if hasPrefix $prefix (print (clean $settings.podLogsDir) "/") }}{{ $logsMount = . }}{{ end }}
{{- if hasPrefix $prefix (print (clean $settings.archive.dir) "/") }}{{ $archiveMount = . }}{{ end }}
{{- end }}
{{- if not $logsMount }}
{{- fail (printf "agent.logDirs must have a directory that holds podLogsDir (%s)" $settings.podLogsDir) }}
{{- end }}
{{- if and (include "sweepd.on" $settings.archive.ttl) (ne $logsMount $archiveMount) }}
{{- fail (printf "agent.config.archive.dir must be below %s like podLogsDir, since hard links do not cross mounts" $logsMount) }}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "sweepd.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sweepd.labels" . | nindent 4 }}
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      {{- include "sweepd.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: agent
  {{- with $agent.updateStrategy }}
  updateStrategy:
    {{- ternary (pick . "type") . (eq (toString .type) "OnDelete") | toYaml | nindent 4 }}
  {{- end }}
  template:
    metadata:
      labels:
        {{- include "sweepd.selectorLabels" . | nindent 8 }}
        app.kubernetes.io/component: agent
        {{- with $agent.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $agent.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "sweepd.fullname" . }}
      automountServiceAccountToken: {{ include "sweepd.agent.usesAPI" $settings | default "false" }}
      enableServiceLinks: false
      {{- include "sweepd.placement" $agent | nindent 6 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        # Root owns the logs and the socket, so the agent needs no capability.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
        {{- with $agent.seLinuxOptions }}
        seLinuxOptions:
          {{- toYaml . | nindent 10 }}
        {{- end }}
      containers:
        - name: sweepd
          image: {{ include "sweepd.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | default "IfNotPresent" }}
          command: [sweepd, agent]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            {{- include "sweepd.goMemLimit" $agent.resources | nindent 12 }}
            {{- with $agent.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- include "sweepd.probes" $settings | nindent 10 }}
          {{- with $agent.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]{{ with $agent.capabilities }}, add: {{ toJson . }}{{ end }}}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/sweepd, readOnly: true}
            # The directory, since a restarted runtime makes a new socket. Without
            # propagation, this pod would pin the mounts of containers that have ended.
            - {name: runtime, mountPath: {{ quote $socketDir }}, readOnly: true, mountPropagation: HostToContainer}
            {{- range $i, $dir := $logDirs }}
            - {name: logs-{{ $i }}, mountPath: {{ quote $dir }}}
            {{- end }}
            {{- with $agent.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "sweepd.fullname" . }}}
        - name: runtime
          hostPath: {path: {{ quote $socketDir }}, type: Directory}
        {{- range $i, $dir := $logDirs }}
        - name: logs-{{ $i }}
          hostPath: {path: {{ quote $dir }}, type: Directory}
        {{- end }}
        {{- with $agent.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
