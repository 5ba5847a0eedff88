{{- $agent := .Values.agent }}
{{- $settings := include "sweepd.agent.settings" . | fromYaml }}
{{- $needs := include "sweepd.agent.needs" . | fromYaml }}
{{- $hostPaths := include "sweepd.agent.hostPaths" . | fromYamlArray }}
{{- $live := eq (toString $agent.settingsUpdate) "live" }}
{{- $configVolume := ternary "config" "pod-config" $live }}
{{- $capabilities := include "sweepd.agent.capabilities" . | fromJsonArray }}
{{- /* The runtime's own profile hides every process that has another one, such as the kubelet. */}}
{{- $appArmor := $agent.appArmorProfile | default (and $needs.tracks (dict "type" "Unconfined")) }}
{{- $appArmorIsField := semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
{{- $annotations := deepCopy ($agent.podAnnotations | default dict) }}
{{- if and $appArmor (not $appArmorIsField) }}
{{- $profiles := dict "Unconfined" "unconfined" "RuntimeDefault" "runtime/default" "Localhost" (print "localhost/" $appArmor.localhostProfile) }}
{{- $_ := set $annotations "container.apparmor.security.beta.kubernetes.io/sweepd" (get $profiles $appArmor.type) }}
{{- end }}
{{- $seLinux := $agent.seLinuxOptions | default (and (include "sweepd.onOpenShift" .) (dict "type" "spc_t")) -}}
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
      {{- if or $annotations (not $live) }}
      annotations:
        {{- with $annotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- if not $live }}
        # Each pod carries its own settings, so an agent that awaits its turn never sees the new ones.
        sweepd.io/agent-config: |
          {{- include "sweepd.agent.file" . | nindent 10 }}
        {{- end }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "sweepd.fullname" . }}
      automountServiceAccountToken: {{ $needs.api }}
      enableServiceLinks: false
      {{- if $needs.tracks }}
      # The agent finds the logs' readers in /proc.
      hostPID: true
      {{- end }}
      {{- include "sweepd.placement" $agent | nindent 6 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        # Root owns the logs and the socket.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
        {{- with $seLinux }}
        seLinuxOptions:
          {{- toYaml . | nindent 10 }}
        {{- end }}
      containers:
        - name: sweepd
          image: {{ include "sweepd.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | default "IfNotPresent" }}
          command: [sweepd, agent]
          {{- if (.Values.logAPI).enabled }}
          args: ["--log-api-ip=$(POD_IP)", "--log-api-max-streams={{ .Values.logAPI.maxStreamsPerNode | default 32 | int }}"]
          {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            {{- if (.Values.logAPI).enabled }}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            {{- end }}
            {{- if $needs.kubeletToken }}
            - name: KUBELET_SERVICE_ACCOUNT
              value: "{{ .Release.Namespace }}/{{ include "sweepd.fullname" . }}-configz"
            {{- end }}
            {{- with $agent.kubeletConfigFile }}
            - {name: KUBELET_CONFIG_FILE, value: {{ quote . }}}
            {{- end }}
            {{- with $agent.kubeletConfigDir }}
            - {name: KUBELET_CONFIG_DIR, value: {{ quote . }}}
            {{- end }}
            {{- if and $needs.uploads (.Values.bucket).agentSecret }}
            {{- include "sweepd.bucketEnv" .Values.bucket.agentSecret | trim | nindent 12 }}
            {{- end }}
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
            capabilities: {drop: [ALL]{{ with $capabilities }}, add: {{ toJson . }}{{ end }}}
            {{- if and $appArmor $appArmorIsField }}
            appArmorProfile: {{ toJson $appArmor }}
            {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: {{ $configVolume }}, mountPath: /etc/sweepd, readOnly: true}
            # A socket's directory is mounted, since a restarted runtime makes a new socket.
            # Without propagation, this pod pins the mounts of containers that have ended.
            {{- range $hostPaths }}
            - name: {{ .name }}
              mountPath: {{ quote .path }}
              {{- if or .runtime .readOnly }}
              readOnly: true
              {{- end }}
              {{- if .runtime }}
              mountPropagation: {{ $agent.mountPropagation | default "HostToContainer" }}
              {{- end }}
            {{- end }}
            {{- with include "sweepd.bucketMount" . }}
            {{- . | nindent 12 }}
            {{- end }}
            {{- with $agent.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        # The two have different names, since an upgrade cannot merge one kind of volume into another.
        - name: {{ $configVolume }}
          {{- if $live }}
          configMap: {name: {{ include "sweepd.fullname" . }}}
          {{- else }}
          downwardAPI:
            items:
              - path: config.yaml
                fieldRef: {fieldPath: "metadata.annotations['sweepd.io/agent-config']"}
          {{- end }}
        {{- range $hostPaths }}
        - name: {{ .name }}
          hostPath: {path: {{ quote .path }}, type: {{ .type }}}
        {{- end }}
        {{- with include "sweepd.bucketVolume" . }}
        {{- . | nindent 8 }}
        {{- end }}
        {{- with $agent.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
