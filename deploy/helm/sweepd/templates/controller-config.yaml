{{- if .Values.controller.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sweepd.controller.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sweepd.controller.labels" . | nindent 4 }}
data:
  controller.yaml: |
    {{- include "sweepd.controller.settings" . | nindent 4 }}
{{- end }}
