{{- $programs := list "agent" }}
{{- if .Values.controller.enabled }}{{ $programs = append $programs "controller" }}{{ end }}
{{- /* A file belongs to the program that its name starts with. */}}
{{- $files := printf "{%s}*" (join "," $programs) }}

{{- range $program := $programs }}
{{- $settings := include (printf "sweepd.%s.settings" $program) $ | fromYaml }}
{{- if and $.Values.podMonitor.enabled (ne (toString $settings.metricsBindAddress) "0") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "sweepd.fullname" $ }}-{{ $program }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge dict ($.Values.podMonitor.labels | default dict) (include "sweepd.labels" $ | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "sweepd.selectorLabels" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $program }}
  podMetricsEndpoints:
    - port: metrics
      {{- with $.Values.podMonitor.interval }}
      interval: {{ . }}
      {{- end }}
      {{- if $settings.tlsCertFile }}
      scheme: https
      tlsConfig:
        {{- $.Values.podMonitor.tlsConfig | default dict | toYaml | nindent 8 }}
      {{- end }}
      authorization:
        credentials: {name: {{ include "sweepd.fullname" $ }}-scraper, key: token}
      # namespace, pod and container name the pod that a series is about, not sweepd's own.
      honorLabels: true
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
        - {action: replace, replacement: sweepd-{{ $program }}, targetLabel: job}
      {{- with $.Values.podMonitor.metricRelabelings }}
      metricRelabelings:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}

{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "sweepd.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge dict (.Values.prometheusRule.labels | default dict) (include "sweepd.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  groups:
    {{- range $path, $_ := .Files.Glob (printf "alerts/%s.yaml" $files) }}
    {{- include "sweepd.alertGroups" (list $ $path) | nindent 4 }}
    {{- end }}
{{- end }}

{{- if .Values.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sweepd.fullname" . }}-dashboards
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge dict (.Values.dashboards.labels | default dict) (include "sweepd.labels" . | fromYaml) | toYaml | nindent 4 }}
  {{- with .Values.dashboards.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- range $path, $_ := .Files.Glob (printf "dashboards/%s.json" $files) }}
  sweepd-{{ base $path }}: |
    {{- $.Files.Get $path | trim | nindent 4 }}
  {{- end }}
{{- end }}
