{{- if (.Values.logAPI).enabled }}
{{- $name := include "sweepd.logAPI.name" . }}
{{- $namespaced := include "sweepd.logAPI.metadata" (list . $name .Release.Namespace) }}
{{- $clusterWide := include "sweepd.logAPI.metadata" (list . $name "") }}
{{- $account := dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace | toJson -}}
apiVersion: v1
kind: ServiceAccount
{{ $namespaced }}
  {{- with .Values.logAPI.serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ $clusterWide }}
rules:
  # To ask what a caller may see.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  # To keep a namespace from the logs of an earlier one of its name, and for the cluster's identity in a bucket.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  # To find the agents, and the nodes on which new pods start.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [sweepd.io], resources: [nodereports], verbs: [list, watch]}
  # To publish its certificate.
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], resourceNames: [v1alpha1.logs.sweepd.io], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ $clusterWide }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{{ $account }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ $namespaced }}
rules:
  - {apiGroups: [""], resources: [secrets, configmaps], resourceNames: [{{ $name }}], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ $namespaced }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{{ $account }}]
---
# To know the API server by its client certificate.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "sweepd.logAPI.metadata" (list . (print $name "-auth-reader") "kube-system") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects: [{{ $account }}]
---
# This only lets a request reach the log API, which then demands `get` on pods/log.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "sweepd.logAPI.metadata" (list . (print $name "-caller") "") }}
rules:
  - {apiGroups: [logs.sweepd.io], resources: [queries/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "sweepd.logAPI.metadata" (list . (print $name "-caller") "") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-caller}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
{{- end }}
