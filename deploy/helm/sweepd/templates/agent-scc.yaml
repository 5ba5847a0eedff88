{{- if include "sweepd.onOpenShift" . -}}
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: {{ include "sweepd.fullname" . }}-agent
  labels:
    {{- include "sweepd.labels" . | nindent 4 }}
users: ["system:serviceaccount:{{ .Release.Namespace }}:{{ include "sweepd.fullname" . }}"]
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: false
allowHostPID: {{ (include "sweepd.agent.needs" . | fromYaml).tracks }}
allowHostPorts: false
allowPrivilegedContainer: false
allowPrivilegeEscalation: false
allowedCapabilities: {{ include "sweepd.agent.capabilities" . }}
requiredDropCapabilities: [ALL]
readOnlyRootFilesystem: true
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seccompProfiles: [runtime/default]
volumes: [configMap, downwardAPI, emptyDir, hostPath, projected, secret]
{{- end }}
