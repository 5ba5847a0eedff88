{{/* The name of the controller's Deployment, service account and roles. */}}
{{- define "sweepd.controller.name" -}}
{{ include "sweepd.fullname" . }}-controller
{{- end }}

{{- define "sweepd.controller.selectorLabels" -}}
{{ include "sweepd.selectorLabels" . }}
app.kubernetes.io/component: controller
{{- end }}

{{- define "sweepd.controller.labels" -}}
{{ include "sweepd.labels" . }}
app.kubernetes.io/component: controller
{{- end }}

{{/*
A role and its binding to the controller, from (dict "root" $ "suffix" "-x" "namespace" NAME "rules" LIST).
Without a namespace they are cluster-wide. Without rules there are none.
*/}}
{{- define "sweepd.controller.grant" -}}
{{- if .rules }}
{{- $account := include "sweepd.controller.name" .root }}
{{- $name := print $account (.suffix | default "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := dict "name" $name "labels" (include "sweepd.controller.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}
{{- end }}
