{{- if .Values.controller.enabled }}
{{- $controller := .Values.controller }}
{{- $settings := include "sweepd.controller.settings" . | fromYaml }}
{{- $replicas := ternary 1 $controller.replicas (kindIs "invalid" $controller.replicas) | int }}
{{- if and (gt $replicas 1) (not $settings.leaderElection.leaderElect) }}
{{- fail "controller.replicas above 1 needs controller.config.leaderElection.leaderElect" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "sweepd.controller.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sweepd.controller.labels" . | nindent 4 }}
spec:
  replicas: {{ $replicas }}
  strategy:
    type: RollingUpdate
    # Without an election, the old pod is told to end before the new one starts.
    rollingUpdate: {{ ternary "{maxSurge: 1, maxUnavailable: 0}" "{maxSurge: 0, maxUnavailable: 1}" $settings.leaderElection.leaderElect }}
  selector:
    matchLabels:
      {{- include "sweepd.controller.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "sweepd.controller.selectorLabels" . | nindent 8 }}
        {{- with $controller.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $controller.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "sweepd.controller.name" . }}
      enableServiceLinks: false
      {{- include "sweepd.placement" $controller | nindent 6 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        # The image names its user, which leaves OpenShift free to pick another.
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: {{ include "sweepd.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | default "IfNotPresent" }}
          command: [sweepd-controller, --config=/etc/sweepd/controller.yaml]
          {{- $limit := include "sweepd.goMemLimit" $controller.resources }}
          {{- if or $limit $controller.extraEnv }}
          env:
            {{- $limit | nindent 12 }}
            {{- with $controller.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          {{- include "sweepd.probes" $settings | nindent 10 }}
          {{- with $controller.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/sweepd, readOnly: true}
            {{- with $controller.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: sweepd-controller}
        {{- with $controller.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
