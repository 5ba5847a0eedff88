{{- if and .Values.controller.enabled .Values.controller.planReaders }}
{{- $name := print (include "sweepd.fullname" .) "-plan-reader" -}}
# For kubectl sweepd plan and why: the controller's settings, and which of its rules are held.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "sweepd.controller.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [sweepd-controller], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [sweepd-controller-rules], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "sweepd.controller.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  {{- range .Values.controller.planReaders }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
