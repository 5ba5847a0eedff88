{{- /* GKE admits a pod of a system priority class outside kube-system only if a quota names that class. */}}
{{- $gke := include "sweepd.onGKE" . }}
{{- $classes := list }}
{{- range list .Values.agent.priorityClassName (and .Values.controller.enabled .Values.controller.priorityClassName) (and (.Values.logAPI).enabled .Values.logAPI.priorityClassName) }}
{{- if hasPrefix "system-" (toString .) }}{{ $classes = append $classes . | uniq }}{{ end }}
{{- end }}
{{- if and $classes (include "sweepd.auto" (list .Values.priorityClassQuota (and $gke (ne .Release.Namespace "kube-system")))) -}}
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ include "sweepd.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sweepd.labels" . | nindent 4 }}
spec:
  # Far more than a cluster has nodes: the quota only has to exist.
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: {{ toJson $classes }}}
{{- end }}
