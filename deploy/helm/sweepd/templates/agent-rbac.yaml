{{- $name := include "sweepd.fullname" . }}
{{- $needs := include "sweepd.agent.needs" . | fromYaml -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sweepd.labels" . | nindent 4 }}
  {{- with .Values.agent.serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if $needs.api }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-agent
  labels:
    {{- include "sweepd.labels" . | nindent 4 }}
rules:
  # For the pods' own limits, and to tell a finished pod from a deleted one.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # To check that the cluster knows the node, and for its labels and its kubelet's address.
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  {{- if $needs.uploads }}
  # To flush when the node is about to go, and for the cluster's identity.
  - {apiGroups: [""], resources: [nodes], verbs: [watch]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  {{- end }}
  {{- if $needs.reports }}
  - {apiGroups: [sweepd.io], resources: [nodereports], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- end }}
  {{- if (.Values.logAPI).enabled }}
  # For the log API's certificate, and for the owners of a pod's workload.
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], resourceNames: [v1alpha1.logs.sweepd.io], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get]}
  - {apiGroups: [apps], resources: [replicasets, deployments, statefulsets, daemonsets], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-agent
  labels:
    {{- include "sweepd.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-agent}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
{{- /* Before 1.30 there is neither this API nor the claim in the token. */}}
{{- if and $needs.reports (ne (toString .Values.agent.admissionPolicy) "false") (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-agent
  labels:
    {{- include "sweepd.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [sweepd.io], apiVersions: ["*"], resources: [nodereports], operations: [CREATE, UPDATE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [events], operations: [CREATE]}
  matchConditions:
    - name: agent
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}"
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"][0].orValue("")
    - name: subject
      expression: 'request.resource.resource == "events" ? dyn(object).?source.?host.orValue("") : object.metadata.name'
  validations:
    - expression: variables.node != "" && variables.subject == variables.node
      reason: Forbidden
      message: an agent may write only for the node that its pod runs on
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-agent
  labels:
    {{- include "sweepd.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}-agent
  validationActions: [Deny]
{{- end }}
