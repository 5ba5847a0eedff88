{{- define "sweepd.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Short enough for a suffix such as -controller. */}}
{{- define "sweepd.fullname" -}}
{{- $name := include "sweepd.name" . }}
{{- $full := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- .Values.fullnameOverride | default $full | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "sweepd.image" -}}
{{ required "image.repository must name the image that you pushed" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* A workload adds app.kubernetes.io/component: agent or controller. */}}
{{- define "sweepd.selectorLabels" -}}
app.kubernetes.io/name: {{ include "sweepd.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sweepd.labels" -}}
{{ include "sweepd.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-" | trimSuffix "." }}
{{- end }}

{{/* Where a program's pods run, from .Values.agent or .Values.controller. */}}
{{- define "sweepd.placement" -}}
nodeSelector:
  {{- merge (dict "kubernetes.io/os" "linux") (.nodeSelector | default dict) | toYaml | nindent 2 }}
{{- range $key := list "priorityClassName" "tolerations" "affinity" "topologySpreadConstraints" }}
{{- with get $ $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* The GOMEMLIMIT entry of env, from a container's resources. Nothing if they have no memory limit. */}}
{{- define "sweepd.goMemLimit" -}}
{{- with ((.).limits).memory }}
{{- $unit := regexFind "[A-Za-z]*$" (toString .) }}
{{- $scales := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- $mebibytes := divf (mulf (trimSuffix $unit (toString .)) (get $scales $unit | default 0) 0.8) 1048576 | floor | int }}
{{- if lt $mebibytes 1 }}{{ fail (printf "resources.limits.memory: %v is not a usable limit: write a size such as 128Mi" .) }}{{ end -}}
- name: GOMEMLIMIT
  value: {{ $mebibytes }}MiB
{{- end }}
{{- end }}

{{/* A container's port and probes, from a program's settings. Nothing if its server is off. */}}
{{- define "sweepd.probes" -}}
{{- $address := toString .metricsBindAddress }}
{{- if ne $address "0" }}
{{- if not (regexMatch `^(0\.0\.0\.0|\[::\])?:[1-9][0-9]*$` $address) }}
{{- fail (printf "metricsBindAddress: the kubelet's probes cannot reach %q: write :PORT, or 0 for no server" $address) }}
{{- end }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .tlsCertFile) -}}
ports:
  - {name: metrics, containerPort: {{ regexFind "[0-9]+$" $address }}}
startupProbe:
  httpGet: {path: /healthz, port: metrics, scheme: {{ $scheme }}}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 120
livenessProbe:
  httpGet: {path: /healthz, port: metrics, scheme: {{ $scheme }}}
  periodSeconds: 30
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: metrics, scheme: {{ $scheme }}}
  periodSeconds: 10
  timeoutSeconds: 5
{{- end }}
{{- end }}

{{/* "true" on Google Kubernetes Engine. */}}
{{- define "sweepd.onGKE" -}}
{{ if or (.Capabilities.APIVersions.Has "networking.gke.io/v1") (contains "-gke" .Capabilities.KubeVersion.Version) }}true{{ end }}
{{- end }}
