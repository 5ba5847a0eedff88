{{- if and (.Values.bucket).url (.Values.bucket).ca -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sweepd.fullname" . }}-bucket-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sweepd.labels" . | nindent 4 }}
data:
  ca.crt: {{ quote .Values.bucket.ca }}
{{- end }}
