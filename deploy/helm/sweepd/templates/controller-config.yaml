{{- if .Values.controller.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  # kubectl sweepd looks for this name, whatever the release's.
  name: sweepd-controller
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sweepd.controller.labels" . | nindent 4 }}
data:
  controller.yaml: |
    {{- include "sweepd.controller.settings" . | nindent 4 }}
{{- end }}
