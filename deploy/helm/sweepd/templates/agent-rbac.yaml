apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "sweepd.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sweepd.labels" . | nindent 4 }}
