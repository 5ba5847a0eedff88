{{/* The name of the log API's Deployment, Service, Secret, service account and roles. */}}
{{- define "sweepd.logAPI.name" -}}
{{ include "sweepd.fullname" . }}-logapi
{{- end }}

{{- define "sweepd.logAPI.selectorLabels" -}}
{{ include "sweepd.selectorLabels" . }}
app.kubernetes.io/component: logapi
{{- end }}

{{- define "sweepd.logAPI.labels" -}}
{{ include "sweepd.labels" . }}
app.kubernetes.io/component: logapi
{{- end }}

{{/* An object's metadata, from (list $ NAME NAMESPACE). The namespace may be empty. */}}
{{- define "sweepd.logAPI.metadata" -}}
metadata:
  name: {{ index . 1 }}
  {{- with last . }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "sweepd.logAPI.labels" (first .) | nindent 4 }}
{{- end }}

{{/* A private GKE cluster's control plane reaches pods only on 443 and 10250. On the host, 10250 is the kubelet's. */}}
{{- define "sweepd.logAPI.port" -}}
{{- $api := .Values.logAPI }}
{{- $port := $api.port | default (ternary 10250 9765 (and (not $api.hostNetwork) (eq (include "sweepd.onGKE" .) "true"))) | int }}
{{- if and $api.hostNetwork (eq $port 10250) }}
{{- fail "logAPI.port: with logAPI.hostNetwork, 10250 is the kubelet's port: choose another" }}
{{- end }}
{{- $port }}
{{- end }}
